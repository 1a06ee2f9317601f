"""A run's candidates, set against each other."""

from collections import Counter

from syncmill.model import Run
from syncmill.state.project import Project
from syncmill.views.runs import Document, run_document


def comparison(project: Project, run: Run) -> Document:
    document = run_document(project, run)
    changers = [candidate for candidate in document["candidates"] if candidate["files"]]
    touched = Counter(name for candidate in changers for name in candidate["files"])
    for candidate in document["candidates"]:
        candidate["unique_files"] = [name for name in candidate["files"] if touched[name] == 1]
    return document | {"shared_files": sorted(name for name, times in touched.items() if times == len(changers) > 1)}
