#!/bin/sh
# Stands in for `go` or `cargo`, through a link of that name, and hands a test run to the program's hook.
# Assigning to a variable changes it for the real program if it is exported, hence the prefix.

# The real program gets the PATH without this folder, or those of the other runners beside it.
# Their names differ each time, and a build or a cached test may depend on PATH.
syncmill_rest=$PATH:
syncmill_path=
while [ -n "$syncmill_rest" ]; do
    syncmill_entry=${syncmill_rest%%:*}
    syncmill_rest=${syncmill_rest#*:}
    if ! [ "${syncmill_entry:-.}/.." -ef "${0%/*}/.." ]; then
        syncmill_path=$syncmill_path$syncmill_entry:
    fi
done
PATH=${syncmill_path%:}

if [ -n "${SYNCMILL_REPORTS-}" ] && [ -x "${SYNCMILL_COMPILED_PYTHON-}" ] && [ -d "${SYNCMILL_COMPILED_HOOKS-}" ]; then
    case " $* " in
    *" test "* | *" t "*)
        exec "$SYNCMILL_COMPILED_PYTHON" -I -S "$SYNCMILL_COMPILED_HOOKS/launch.py" "${0##*/}" "$@"
        ;;
    esac
fi
exec "${0##*/}" "$@"
