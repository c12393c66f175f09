#!/usr/bin/env bash
# Time the command beside cp, cat, fio, rsync, tar, zstd, age, gpg, openssl, argon2, par2, restic, rclone and
# ssh-keygen, and print a Markdown table.
#
#   benches/tool.sh [headline|backup|syncing|before|files|rivals|cold|pipes|small|many|nightly|million|archives|restic|remote|signatures|signatures-huge|huge|folders|parity]...
#
# `parity` is parity-rivals, parity-cost, parity-damage and parity-huge.
# `folders` is folders-rivals, folders-million and folders-seek, which needs as much as `huge`.
# `archives` and `restic` copy the folders in AEGISX_TREE, by default /usr/share and /usr/include. `million` includes million-nights.
# `nightly`, as root, also empties the whole machine's page cache.
# `before` is before-backup, before-cached and before-start, and races the build that AEGISX_BEFORE names, if it names one.
# Needs Linux, those programs and GNU time, and for either `huge`
# 23 GiB in $TMPDIR and 16 GiB of memory.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

cargo build --quiet --release --locked --manifest-path "$root/Cargo.toml"
cargo build --quiet --release --locked --manifest-path "$root/benches/Cargo.toml" --bin tool
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
AEGISX_STATE_DIR=$work/state "$root/benches/target/release/tool" "$root/target/release/aegisx" "$work" "$@"
