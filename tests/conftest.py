import os

# Tests run side by side, so each keeps to one thread. Subprocesses inherit this.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
