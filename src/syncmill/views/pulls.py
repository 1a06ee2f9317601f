"""A result that was published as a pull request."""

from msgspec import Struct

from syncmill.system.text import count, name_some
from syncmill.views.messages import Message, Said

_FILES_SHOWN = 200


class PullView(Struct, frozen=True):
    """What was published, or in a dry run what would be."""

    id: str
    """The run."""
    candidate: str
    """The candidate that was published."""
    number: int | None
    """The pull request's number. Null in the dry run of a new one."""
    url: str | None
    """Its address."""
    created: bool
    """Whether the pull request is new."""
    draft: bool
    """Whether it is a draft."""
    dry_run: bool
    """Whether nothing was published."""
    repository: str
    """The address of the repository that the branch is pushed to."""
    branch: str
    """The branch there."""
    base: str
    """The branch that the pull request goes into."""
    commit: str | None
    """The commit that was pushed. Null if the branch had the result already, and in a dry run."""
    message: str
    """The message of the result's commit. Empty if none was needed."""
    own_commits: tuple[str, ...]
    """Your commits that went along, each as its id and subject."""
    files: tuple[str, ...]
    """The files that this push changes."""
    added: int
    """The lines that it adds."""
    removed: int
    """The lines that it removes."""
    title: str
    """The pull request's title."""
    body: str
    """Its whole body."""
    notes: tuple[str, ...]
    """What else you should know, such as work of yours that was left out, a sentence each."""
    watch: str | None = None
    """The id of the job that watches it, with `--watch`."""


def published(pull: PullView) -> Message:
    """List what was published. A dry run shows the texts too."""
    message = [Said(note, "aside") for note in pull.notes]
    if pull.files or pull.own_commits:
        verb = "Would push" if pull.dry_run else "Pushed"
        size = f"{count(len(pull.files), 'file')}, +{pull.added} -{pull.removed}"
        message.append(Said(f"{verb} {pull.candidate} to the branch {pull.branch} of {pull.repository}: {size}."))
        message += [Said(f"  {name_some([name])}") for name in pull.files[:_FILES_SHOWN]]
        if len(pull.files) > _FILES_SHOWN:
            message.append(Said(f"  and {len(pull.files) - _FILES_SHOWN} more, which `--json` lists"))
    else:
        message.append(Said(f"The branch {pull.branch} has {pull.candidate} already."))
    if pull.own_commits:
        message.append(Said(f"With {count(len(pull.own_commits), 'commit')} of yours:"))
        message += [Said(f"  {commit}") for commit in pull.own_commits]

    kind = "draft pull request" if pull.draft else "pull request"
    if not pull.dry_run:
        done = f"Opened {kind} #{pull.number} into {pull.base}" if pull.created else f"The {kind} is up to date"
        message.append(Said(f"{done}: {pull.url}", "strong"))
        if pull.watch:
            message.append(Said(f"Watch {pull.watch} goes on in the background, until it is green or stuck."))
            message.append(
                Said(f"Next: syncmill wait {pull.watch}, syncmill logs {pull.watch}, or syncmill stop {pull.watch}")
            )
        return message
    if pull.message:
        message += [Said("The commit's message:", "strong"), *_indented(pull.message)]
    action = f"open a {kind} into {pull.base}" if pull.created else f"update {kind} #{pull.number}"
    message += [Said(f"Would {action}:", "strong"), *_indented(f"{pull.title}\n\n{pull.body}")]
    return [*message, Said("Nothing was published.")]


def _indented(text: str) -> Message:
    return [Said(f"  {line}".rstrip()) for line in text.splitlines()]
