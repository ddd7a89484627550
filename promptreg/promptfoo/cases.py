"""How the values of a case with `dialect: promptfoo` are read. The registry names this file."""

from promptreg.project.casevalues import CaseDialect
from promptreg.promptfoo.nunjucks import Nunjucks, as_given

PROMPTFOO = CaseDialect(variables=as_given, render=Nunjucks().render_value)
