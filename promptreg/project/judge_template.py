"""The config's `judge_template`: the user's own words for the judge's task."""

import re
from collections.abc import Collection, Mapping

from promptreg.core.errors import ProjectError, suggest
from promptreg.prompts.engines.syntax import Renderer, TemplateError, analyse

_NAMES = ("rubric", "answer", "question", "conversation", "variables", "reference", "context", "steps", "instructions")
_OTHER_NAMES = {"output": "answer", "input": "question"}
_MARK = re.compile("\0(\\w+)\0")  # stands for a text while the template runs; no file may hold a NUL


class JudgeTemplate:
    """A Jinja template that arranges the rubric and the graded texts. Making one raises ProjectError if it is unfit.

    The template runs on marks, and the texts are put in afterwards. So no filter can take a text out of its tags, and
    no text is ever read as a template.
    """

    def __init__(self, source: str, path: str) -> None:
        self.source = source
        self._path = path
        self._refuse_unknown_names()
        for given in (_NAMES, ("rubric", "answer")):
            if "answer" not in _MARK.findall(self._with_marks(given)):
                raise ProjectError(
                    f"{path}: this judge_template never shows the judge the answer. Add {{{{ answer }}}}, as it is."
                )

    def render(self, task: str, rubric: str, texts: Mapping[str, str]) -> str:
        """Return the message for the judge. The task goes before a template that lacks it, and other texts after."""
        texts = _with_answers_as_one(texts)
        values = {"rubric": rubric or task, **texts}
        marked = self._with_marks(values)
        used = set(_MARK.findall(marked))
        filled = _MARK.sub(lambda mark: values.get(mark[1], ""), marked).replace("\0", "").strip()
        before = [] if "rubric" in used else [task]
        after = [text for name, text in texts.items() if name not in used]
        return "\n\n".join([*before, filled, *after])

    def _refuse_unknown_names(self) -> None:
        try:
            named = analyse(self.source, "jinja").variables
        except TemplateError as error:
            raise self._located(error) from None
        for name in sorted(named - {*_NAMES, *_OTHER_NAMES}):
            line = self.source.count("\n", 0, self.source.find(name)) + 1
            raise ProjectError(f'{self._path}:{line}: a judge_template has no "{name}". {suggest(name, _NAMES)}')

    def _with_marks(self, given: Collection[str]) -> str:
        """Run the template, with a mark for each text that is given and nothing for the others."""
        marks = {name: f"\0{name}\0" if name in given else "" for name in _NAMES}
        marks |= {other: marks[name] for other, name in _OTHER_NAMES.items()}
        try:
            return Renderer().render(self.source, marks)
        except TemplateError as error:
            raise self._located(error) from None

    def _located(self, error: TemplateError) -> ProjectError:
        problem = str(error).replace(", or set `template: none`", "")
        return ProjectError(f"{self._path}:{error.line}: {problem}")


def _with_answers_as_one(texts: Mapping[str, str]) -> dict[str, str]:
    """Return the texts with the two answers of `as-good` together under "answer"."""
    answers = [text for name, text in texts.items() if name.endswith("answer")]
    others = {name: text for name, text in texts.items() if not name.endswith("answer")}
    return others | {"answer": "\n\n".join(answers)} if answers else others
