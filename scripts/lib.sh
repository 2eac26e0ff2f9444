# shellcheck shell=bash
# Shared by the scripts in this folder: finds or installs what they need, and builds the workspace.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
DEPS=$ROOT/.deps
INSTALL=$DEPS/install
TARGET=$(realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}")
UNIFLOW_PROFILE=${UNIFLOW_PROFILE:-dev}

say() { echo "uniflow: $*" >&2; }
die() {
    say "$*"
    exit 1
}

# Prints the comment that heads the calling script and exits, with status 2 if given a complaint.
usage() {
    (($# == 0)) || say "$*"
    sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
    exit $(($# ? 2 : 0))
}

# Installs those of the Debian packages $@ that are missing.
need_debian() {
    local package missing=() sudo=()
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian or Ubuntu, so assuming that these are installed: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing Debian packages: ${missing[*]}"
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq >&2
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_venv DIR PINS FINISH [OPTION…]: makes DIR a virtual environment that holds
# requirements/PINS.txt and then runs FINISH, unless that has been done.
need_venv() {
    local dir=$1 pins=$ROOT/scripts/requirements/$2.txt finish=$3 stamp
    # The path is part of the stamp because a virtual environment cannot be moved.
    stamp="$dir $(sha256sum <"$pins")"
    [[ -x $dir/bin/python && $(cat "$dir/.stamp" 2>/dev/null) == "$stamp" ]] && return
    need_debian python3-venv
    say "installing scripts/requirements/$2.txt into ${dir#"$ROOT"/} (about half a minute)"
    python3 -m venv --clear "${@:4}" "$dir"
    PYTHONPATH='' "$dir/bin/python" -m pip install --quiet --disable-pip-version-check \
        --no-compile --ignore-installed --no-deps --require-hashes -r "$pins" >&2
    "$finish"
    echo "$stamp" >"$dir/.stamp"
}

# The Python of the linters and tests. It sees the system's packages because a sourced ROS
# depends on them.
need_tools() { need_venv "$DEPS/venv" tools true --system-site-packages; }

# The wheels are made for rclpy alone. This makes them fit to build and link against.
repair_wheels() (
    cd "$DEPS/ros" || exit
    local python numpy library needed
    python=$(bin/python -c 'import sysconfig; print(sysconfig.get_path("include"))')
    numpy=$(bin/python -c 'import numpy; print(numpy.get_include())')
    # Their CMake files name the folders of the machine that built them.
    grep -rlZ --include='*.cmake' /opt/python/ share | xargs -0r sed -i -E \
        -e "s|/opt/python/[^;\"]*/numpy/_?core/include|$numpy|g" \
        -e "s|/opt/python/[^;\"]*/include/python[0-9.]*|$python|g"
    ln -sf librmw_fastrtps_cpp.so lib/librmw_implementation.so
    touch local_setup.{sh,bash} # colcon expects them in every prefix
    # rcl is linked to Python extensions, which cannot load in a program that is not Python.
    for library in lib/librcl{,_action,_lifecycle}.so; do
        for needed in $(bin/patchelf --print-needed "$library" | grep _generator_py); do
            bin/patchelf --remove-needed "$needed" "$library"
        done
    done
)

# Uses the ROS that is sourced, or else the wheel build of Jazzy.
use_ros() {
    need_debian build-essential clang libclang-dev
    [[ -n ${ROS_DISTRO:-} && -n ${AMENT_PREFIX_PATH:-} ]] && return
    python3 -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' ||
        die "no ROS 2 is sourced, and its wheel build needs python3 to be 3.11 or 3.12"
    need_debian python3-dev
    local prefix=$DEPS/ros libraries site
    need_venv "$prefix" ros repair_wheels
    site=$(echo "$prefix"/lib/python3.*/site-packages)
    libraries=$(printf ':%s' "$site"/ros_*.libs)
    export ROS_DISTRO=jazzy ROS_VERSION=2 ROS_PYTHON_VERSION=3
    export AMENT_PREFIX_PATH=$prefix CMAKE_PREFIX_PATH=$prefix PATH=$prefix/bin:$PATH
    export LD_LIBRARY_PATH=$prefix/lib$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH}
}

# colcon_build PACKAGE [CMAKE-OPTION…]. Compilers report on stderr; stdout is CMake's chatter.
colcon_build() {
    colcon --log-base /dev/null build --base-paths "$ROOT"/uniflow_{msgs,ros} \
        --build-base "$DEPS/build" --install-base "$INSTALL" --merge-install \
        --event-handlers console_direct+ console_stderr- --packages-select "$1" \
        --cmake-args --no-warn-unused-cli -Wno-dev -DBUILD_TESTING=OFF "${@:2}" >/dev/null
}

build_messages() {
    local stamp
    stamp="$ROOT ${AMENT_PREFIX_PATH##*:} $(cd "$ROOT" &&
        find uniflow_msgs scripts/requirements/ros.txt -type f -print0 |
        LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)"
    [[ $(cat "$INSTALL/.stamp" 2>/dev/null) == "$stamp" ]] && return
    say "building uniflow_msgs (about half a minute)"
    rm -rf "$DEPS/build" "$INSTALL"
    MAKEFLAGS=-j$(nproc) colcon_build uniflow_msgs
    echo "$stamp" >"$INSTALL/.stamp"
}

# prepend VARIABLE DIR: puts DIR first in a search path that lacks it.
prepend() { [[ :${!1:-}: == *":$2:"* ]] || export "$1=$2${!1:+:${!1}}"; }

# Does what colcon's setup script would, which fails on a space in the path.
source_workspace() {
    prepend AMENT_PREFIX_PATH "$INSTALL"
    prepend CMAKE_PREFIX_PATH "$INSTALL"
    prepend LD_LIBRARY_PATH "$INSTALL/lib"
    prepend PATH "$INSTALL/bin"
    prepend PYTHONPATH "$(find "$INSTALL" -type d -name '*-packages' -print -quit)"
}

# Installs what is missing, builds both packages with colcon, and sources them.
# $1, if given, says what cargo builds.
use_workspace() {
    command -v cargo >/dev/null || die "cargo was not found; install Rust from https://rustup.rs"
    mkdir -p "$DEPS"
    local lock
    exec {lock}>"$DEPS/lock"
    flock "$lock"
    use_ros
    build_messages
    say "building the node (several minutes the first time)"
    # The whole workspace and one example: cargo then settles on the same features as for
    # `cargo test --workspace`, and r2r is compiled once for both.
    colcon_build uniflow_ros "-DUNIFLOW_PROFILE=$UNIFLOW_PROFILE" \
        "-DUNIFLOW_MESSAGES=${UNIFLOW_MESSAGES:-}" "-DUNIFLOW_TARGET_DIR=$TARGET" \
        "-DUNIFLOW_CARGO_ARGS=${1:---workspace;--bins;--example;stalling_node}"
    exec {lock}>&-
    source_workspace
}
