# shellcheck shell=bash
# Runs programs on CPUs that this machine isn't. Source it from the repository root. Needs gcc.

# shellcheck source=.ci/cache.sh
source .ci/cache.sh
run_avx512=$PWD/.ci/run-avx512

# The AVX-512 guest starts one static program, with no environment.
install_shell() {
    gcc -static -o shell -x c - <<'END'
#include <unistd.h>
int main(int argc, char **argv) { return execl("/bin/busybox", "sh", "-ec", argv[argc - 1], NULL); }
END
}

once qemu
once arm
once shell

# qemu_x86 CPU PROGRAM ARGUMENTS...
qemu_x86() { "$cache/qemu/usr/bin/qemu-x86_64-static" -cpu "$@"; }

# qemu_arm CPU PROGRAM ARGUMENTS...
qemu_arm() { "$cache/qemu/usr/bin/qemu-aarch64-static" -L "$cache/arm/usr/aarch64-linux-gnu" -cpu "$@"; }

# bochs_avx512 SCRIPT PROGRAM FILES...: the guest has those paths, and only its output comes back.
bochs_avx512() {
    local files=("${@:2}")
    mapfile -tO ${#files[@]} files < <(ldd "$2" | grep -o '/[^ ]*')
    AVX512_FILES=$(IFS=: && echo "${files[*]}") "$run_avx512" "$cache/shell/shell" "$1"
}
