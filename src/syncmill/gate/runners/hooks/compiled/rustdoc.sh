#!/bin/sh
# Stands in for rustdoc during `cargo test`, and hands a run of doc tests to the hook. Build scripts may call it too.

if [ -n "${SYNCMILL_CARGO_FOLDER-}" ]; then
    case " $* " in
    *" --test "*)
        exec "$SYNCMILL_COMPILED_PYTHON" -I -S "${0%/*}/launch.py" cargo_target rustdoc "$@"
        ;;
    esac
fi
exec rustdoc "$@"
