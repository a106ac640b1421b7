/* For LD_PRELOAD: makes Linux act as another machine or kernel would. Variables choose how. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long number(const char* variable) {
  const char* text = getenv(variable);
  return text != NULL ? strtol(text, NULL, 10) : 0;
}

/* Of 256 cores, the process MOCK_LAUNCHER has MOCK_JOB_CORES, and its descendants MOCK_CORES. */
int sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t* mask) {
  long cores = number("MOCK_CORES");
  memset(mask, 0, bytes);
  if (cores == 0) return syscall(SYS_sched_getaffinity, pid, bytes, mask) < 0 ? -1 : 0;
  if (pid == 1) cores = 256;
  if (pid != 0 && pid == number("MOCK_LAUNCHER")) cores = number("MOCK_JOB_CORES");
  for (long core = 0; core < cores; ++core) CPU_SET_S(core, bytes, mask);
  return 0;
}

/* The files about cgroups are under MOCK_ROOT. C++ streams open files with this function. */
FILE* fopen64(const char* path, const char* mode) {
  FILE* (*real)(const char*, const char*) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "fopen64");
  const char* root = getenv("MOCK_ROOT");
  if (root == NULL || strstr(path, "/cgroup") == NULL) return real(path, mode);
  char moved[4096];
  snprintf(moved, sizeof moved, "%s%s", root, path);
  return real(moved, mode);
}

/* A yield creates the file MOCK_YIELDED. */
int sched_yield(void) {
  const char* path = getenv("MOCK_YIELDED");
  if (path != NULL) close(open(path, O_CREAT | O_WRONLY, 0600));
  return (int)syscall(SYS_sched_yield);
}

/* With MOCK_MACOS it reports a stopped child, whatever it is asked for. */
int waitid(idtype_t kind, id_t id, siginfo_t* status, int options) {
  if (number("MOCK_MACOS") != 0) options |= WSTOPPED;
  return (int)syscall(SYS_waitid, kind, id, status, options, NULL);
}

static int64_t skipped_seconds = 0;

/* Sets this process's monotonic clock forward. */
void mock_skip(int seconds) { __atomic_fetch_add(&skipped_seconds, seconds, __ATOMIC_RELAXED); }

int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = (int)syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) {
    time->tv_sec += __atomic_load_n(&skipped_seconds, __ATOMIC_RELAXED);
  }
  return result;
}
