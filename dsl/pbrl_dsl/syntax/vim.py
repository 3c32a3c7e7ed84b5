"""A syntax file for Vim, made from the language's own lists of words."""

from pbrl_dsl.rules.evaluator import FUNCTIONS
from pbrl_dsl.syntax.tokens import INNER_KEYWORDS, RESERVED, STATEMENTS


def vim_syntax() -> str:
    statements, inner, functions = (r"\|".join(sorted(words)) for words in (STATEMENTS, INNER_KEYWORDS, FUNCTIONS))
    return rf"""" Vim syntax for .pbrl files, written by `pbrl lsp --vim-syntax`.
if exists("b:current_syntax")
  finish
endif

syntax keyword pbrlKeyword {" ".join(sorted(RESERVED))}
syntax match pbrlKeyword /\<\%({inner}\)\>/
syntax match pbrlKeyword /^\s*\zs\%({statements}\)\>\%(\s*=\)\@!/
syntax match pbrlFunction /\<\%({functions}\)\ze\s*(/
syntax match pbrlNumber /?\|\<\d[0-9_]*\%(\.\d[0-9_]*\)\=\%([eE][-+]\=\d\+\)\=/
syntax match pbrlOperator /->\|+-/
syntax region pbrlString start=/"/ skip=/\\./ end=/"/ oneline
syntax match pbrlComment /#.*/

highlight default link pbrlKeyword Keyword
highlight default link pbrlFunction Function
highlight default link pbrlNumber Number
highlight default link pbrlOperator Operator
highlight default link pbrlString String
highlight default link pbrlComment Comment

let b:current_syntax = "pbrl"
"""
