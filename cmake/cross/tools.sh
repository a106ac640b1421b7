# The compilers, interpreters and emulators for other systems. ./dev sources this file, and each
# function installs what is missing, under build-tools/ or as Debian's packages.
tools=$PWD/build-tools

# conda_create PREFIX ARGUMENT...
conda_create() {
  command -v micromamba >/dev/null || die "this job takes its tools from conda-forge: install micromamba"
  CONDA_OVERRIDE_WIN=10 micromamba create --yes --quiet --no-pyc --override-channels \
    --channel conda-forge --prefix "$@"
}

# conda_environment NAME ARGUMENT...
conda_environment() {
  local prefix=$tools/$1 stamp
  stamp=$prefix/installed-$(cksum <<<"${*:2}" | tr ' ' -)
  [ ! -e "$stamp" ] || return 0
  say "Installing with micromamba: ${*:2}"
  rm -rf "$prefix"
  conda_create "$prefix" "${@:2}" || die "micromamba could not install ${*:2}"
  touch "$stamp"
}

# windows_packages PYTHON_VERSION ARGUMENT...: into that Python, or the directory `site`.
# pip would choose the dependencies for this system.
windows_packages() {
  uv pip install --quiet --python-version "$1" --python-platform windows \
    --target "${site:-$tools/windows-$1/Lib/site-packages}" "${@:2}"
}

# See libraries.cmake.
header_libraries() {
  local queue
  queue=$(find /usr/include/concurrentqueue -name concurrentqueue.h -print -quit)
  mkdir -p "$tools/headers"
  ln -sfn /usr/include/boost /usr/include/eigen3/Eigen "$queue" "$tools/headers"
}

manylinux_compiler() {
  header_libraries
  conda_environment manylinux gxx_impl_linux-64=14 sysroot_linux-64=2.28
}

windows_compiler() {
  header_libraries
  conda_environment mingw gxx_impl_win-64=14 gcc_impl_win-64=14 binutils_impl_win-64
}

# linux_python VERSION
linux_python() { conda_environment "linux-$1" "python=$1"; }

# windows_python VERSION: the real one, with Microsoft's C run time, and NumPy.
windows_python() {
  conda_environment "windows-$1" --platform win-64 "python=$1" ucrt
  local prefix=$tools/windows-$1
  rm -rf "${prefix:?}/lib" # To Windows it is the same as Lib.
  windows_packages "$1" 'numpy>=2'
  # Python asks WMI for the system's version, and Wine's WMI crashes it.
  # PyTorch's OpenMP asks for the machine's layout with a call that Wine lacks.
  echo 'import os, sys; sys.modules["_wmi"] = None; os.environ["KMP_AFFINITY"] = "disabled"' \
    >"$prefix/Lib/site-packages/sitecustomize.py"
}

# Puts `wine64` on the PATH, with a server and a drive C: that last until this script ends.
start_wine() {
  [ -z "${wine_started:-}" ] || return 0
  wine_started=yes
  system_packages wine
  # With randomized addresses, one start in a few thousand finds Windows's fixed ones taken.
  local fixed && fixed="$(command -v setarch) -R" && $fixed true 2>/dev/null || fixed=
  mkdir -p "$tools/wine"
  printf '#!/bin/sh\nexec %s /usr/lib/wine/wine64 "$@"\n' "$fixed" >"$tools/wine/wine64"
  chmod +x "$tools/wine/wine64"
  PATH=$tools/wine:$PATH:/usr/lib/wine
  # Without the overrides Wine would offer to download Mono and Gecko, and use its own C run time.
  # Its drivers would triple the time that it takes to open a file.
  export WINEPREFIX=$(mktemp -d) WINEDEBUG=-all LC_ALL=C.UTF-8 \
    WINEDLLOVERRIDES='mscoree=;mshtml=;winemenubuilder.exe=;winedevice.exe=;ucrtbase=n,b'
  # The services that start with the server must not inherit a test's pipes, which would never end.
  wineserver --persistent </dev/null &>/dev/null || true
  trap 'wineserver --kill || true; wineserver --wait; rm -rf "$WINEPREFIX"' EXIT
  wine64 wineboot --init </dev/null &>/dev/null
  wine64 winecfg -v win10 </dev/null &>/dev/null
  # Wine would run its debugger on each crash, for seconds, though a worker asks for none.
  wine64 reg add 'HKLM\Software\Microsoft\Windows NT\CurrentVersion\AeDebug' /v Debugger /d none /f \
    </dev/null &>/dev/null
}

# windows_arguments VERSION: for CMake, one on each line.
windows_arguments() {
  local prefix=$tools/windows-$1
  printf -- '-D%s\n' "CMAKE_TOOLCHAIN_FILE=$PWD/cmake/cross/windows.cmake" \
    "Python_INCLUDE_DIR=$prefix/include" "Python_LIBRARY=$prefix/libs/python${1/./}.lib" \
    "Python_NumPy_INCLUDE_DIR=$prefix/Lib/site-packages/numpy/_core/include"
}

# CMake wants one program for each of Zig's commands.
macos_compiler() {
  header_libraries
  mkdir -p "$tools/zig"
  local zig command target
  zig=$(python -c 'import ziglang; print(ziglang.__path__[0])')/zig
  for command in cc c++ ar ranlib; do
    target=$([[ $command != c* ]] || echo -target aarch64-macos.14.0)
    # Zig links no bundles, and a plug-in may as well be a shared library. Nor does it read
    # nanobind's list of the symbols that Python will supply, so the module may leave any undefined.
    printf '#!/bin/bash\nset -- "${@/#-bundle/-shared}"\nexec "%s" %s "${@/#-Wl,@*.sym/-Wl,-undefined,dynamic_lookup}"\n' \
      "$zig" "$command $target" >"$tools/zig/zig-macos-$command"
    chmod +x "$tools/zig/zig-macos-$command"
  done
  export ZIG_GLOBAL_CACHE_DIR=$tools/zig/cache PATH=$PATH:$tools/zig
}
