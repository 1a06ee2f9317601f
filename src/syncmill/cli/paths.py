"""Commands that take paths after `--`, as git's do."""

import click


class CommandWithPaths(click.Command):
    """Passes whatever follows `--` as `paths`. Click alone would take the first of them for an omitted run."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["paths"] = tuple(args[end + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PATH...]"]
