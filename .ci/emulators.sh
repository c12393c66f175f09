# shellcheck shell=bash
# Runs programs on CPUs that this machine isn't. Source it from the repository root, on Debian 12.
# Needs gcc and current apt lists.

shared=$(cd ../shared && pwd)
emulators=${XDG_CACHE_HOME:-$HOME/.cache}/aegisx-emulators

mkdir -p "$emulators"
(
    cd "$emulators" || exit
    exec 9>lock && flock 9
    [[ ! -e ready ]] || exit 0
    # Installing QEMU would register it with the kernel, so it is only unpacked.
    apt-get -qq download qemu-user-static libc6-arm64-cross libgcc-s1-arm64-cross
    for package in *.deb; do dpkg-deb -x "$package" .; done
    # The AVX-512 guest starts one static program, with no environment.
    gcc -static -o shell -x c - <<'END'
#include <unistd.h>
int main(int argc, char **argv) { return execl("/bin/busybox", "sh", "-ec", argv[argc - 1], NULL); }
END
    rm ./*.deb && touch ready
)

# qemu_x86 CPU PROGRAM ARGUMENTS...
qemu_x86() { "$emulators/usr/bin/qemu-x86_64-static" -cpu "$@"; }

# qemu_arm CPU PROGRAM ARGUMENTS...
qemu_arm() { "$emulators/usr/bin/qemu-aarch64-static" -L "$emulators/usr/aarch64-linux-gnu" -cpu "$@"; }

# bochs_avx512 SCRIPT PROGRAM FILES...: the guest has those paths, and only its output comes back.
bochs_avx512() {
    local files=("${@:2}")
    mapfile -tO ${#files[@]} files < <(ldd "$2" | grep -o '/[^ ]*')
    AVX512_FILES=$(IFS=: && echo "${files[*]}") "$shared/tools/run-avx512" "$emulators/shell" "$1"
}
