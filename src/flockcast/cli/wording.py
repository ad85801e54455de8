"""Reword the library's messages, which name Python keywords, to name flags."""

import re
import shlex

from flockcast.cli.options import Command

_VALUE = r"""True|False|None|"[^"]*"|'[^']*'|\[[^\]]*\]|-?\d+(?:\.\d+)?|\.\.\."""
# Quoted text belongs to the user. It is matched only so that nothing inside it is.
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)"""
_NAME = re.compile(rf"{_QUOTED}|(?<![\w./\\-])(?P<name>\w+)(?P<equals>=(?P<value>{_VALUE})?)?")
_AS_SUBJECT = re.compile(r" (?:must|is empty|takes|applies|needs|names)\b")
_FILE_NAME = re.compile(r"[/\\]|\.\w")


def in_flags(message: str, command: Command | None) -> str:
    """`message` with `missing="zero"` as `--missing zero`, `id_col` as `--id`, and so on."""
    if command is None:
        return message
    flags = {option.keyword: option.flags[0] for option in command.options}

    def reword(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        if name not in flags or _FILE_NAME.match(message, found.end()):
            return found[0]
        flag = flags[name]
        if not found["equals"]:
            # A keyword that is also a plain word, such as "level", is left alone in mid-sentence.
            opens = not found.start() and _AS_SUBJECT.match(message, found.end())
            return flag if "_" in name or opens else name
        if value in (None, "True", "..."):
            return flag
        if value in ("False", "None"):
            return f"--no-{flag[2:]}" if value == "False" else f"no {flag}"
        items = re.findall(r"""["']([^"']*)["']|([^\s,\[\]]+)""", value)
        return shlex.join([flag, *(text or number for text, number in items)])

    return _NAME.sub(reword, message)
