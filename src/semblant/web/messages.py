"""Reword the library's messages for the page, where commands, options and ids mean nothing.

`semblant.errors` defines the notation that messages use. A test checks that no message of the
source keeps any of it.
"""

import re
from dataclasses import replace

from semblant.datatypes.results import Checkup, Report

_RESCAN_ADVICE = "Press “Scan the folders again” under Library"
_SERVE_ADVICE = "Start Semblant with the folder that holds the pictures."

# Each (pattern, replacement) is applied in turn. Messages also quote file names and queries, so a
# pattern matches a whole phrase.
_REWORDINGS = (
    # Ids and process numbers
    (r"^The library has no (picture|face|person) with the id \d+\.(?: To list them: .*)?$",
     r"That \1 is no longer in the library."),
    (r"^The (picture|face|person) (?:with the id )?\d+ ", r"That \1 "),
    (r"^The library at .* is being written by .*\. Wait for that",
     "Semblant or another program is writing to the library. Wait for that"),
    (r"\[(?:Errno|WinError) -?\d+\] ", ""),
    # Commands for which the page has a control
    (r" To try again: semblant index --faces$", ""),
    (r"To find them: `Library\.index\(faces=True\)`", "Switch on “Find faces” under People."),
    (r": `Library\.forget\(faces=True\)`", ": press “Erase all face data” under People."),
    (r"Run `Library\.check\(repair=True\)`", "Press “Check and repair” under Library"),
    (r"If `repair=True` cannot fix that", "If a repair cannot fix that"),
    (r"Run: `Library\.index\(method='[\w-]+'\)`", "Prepare it under Library."),
    (r"To keep it: `Library\.index\(method='[\w-]+'\)`", f"{_RESCAN_ADVICE} to keep it."),
    (r"indexed by: `Library\.index\(method='[\w-]+'\)`", f"indexed. {_RESCAN_ADVICE}"),
    (r"Run `semblant index`|Run: semblant index(?=\.|$)|To read them: semblant index",
     _RESCAN_ADVICE),
    (r", and run: semblant index$", f". {_RESCAN_ADVICE}"),
    (r"“Scan the folders again” under Library$", r"\g<0>."),
    (r"add it with `semblant teach`", "mark pictures of it as good and press “Teach”"),
    (r" To list taught concepts: semblant status$", ""),
    (r" To add examples instead, use `extend=True`\.", ""),
    (r"For a condition, use `where=`\.", "Type a condition alone, or after the word “where”."),
    (r"search with `where=`", "type a condition in the search box"),
    # Advice for whoever starts the server
    (r"(?:Add|Create) (?:one|it|some)(?: with)?: semblant index FOLDER$", _SERVE_ADVICE),
    (r"(?:Or|If it keeps failing,|To do without the download,) put .* SEMBLANT_CHECKPOINT to .*?\.",
     "The documentation explains how to install the models without a download."),
    (r", or set SEMBLANT_CACHE to another directory,?", ""),
    (r"with `library=` or SEMBLANT_LIBRARY", "when you start Semblant"),
    (r"run: `Library\(model=.*\)\.index\(\)`", "start Semblant with that model and the folder."),
    (r"index it with `exclude=''`", "start Semblant with an empty exclusion pattern"),
    (r"run: `Library\.index\(labels=(.*)\)`", r"import \1 again."),
    (r" with `Library\.index\(labels=\)`", " first."),
    (r"run: semblant index --all-objects$", "index them again with the option for all objects."),
    # Any other option is named in words.
    (r"(?<!\S)`(\w+)=(?:True)?`", r"“\1”"),
)  # fmt: skip


def reword_message(message: str) -> str:
    """Return `message` with the page's controls in place of commands, and without ids."""
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)
    return message


def reword_report(report: Report) -> Report:
    """Return `report` with `reword_message` applied to its notes."""
    return replace(report, notes=list(map(reword_message, report.notes)))


def reword_checkup(checkup: Checkup) -> Checkup:
    """Return `checkup` with `reword_message` applied to its messages."""
    return replace(
        checkup,
        problems=tuple(map(reword_message, checkup.problems)),
        repaired=tuple(map(reword_message, checkup.repaired)),
    )
