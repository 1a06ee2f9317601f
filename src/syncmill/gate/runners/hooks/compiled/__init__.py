"""The hooks for `go test` and `cargo test`. They run inside the gate, with the standard library only.

    stand_in.sh -> launch.py -> go.py    -> go test -json
                             -> cargo.py -> cargo test -> cargo_target.py -> a test binary, or rustdoc

A hook that cannot report runs the command as it was given, and leaves no report.
"""
