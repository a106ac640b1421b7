#ifndef RINGSTEP_EXAMPLES_CHECK_H
#define RINGSTEP_EXAMPLES_CHECK_H

#include <ringstep/ringstep.h>
#include <stdio.h>
#include <stdlib.h>

/* Ends the program if a call failed. Workers end with their caller. */
static inline void check(int status) {
  if (status == RINGSTEP_OK) return;
  fprintf(stderr, "%s\n", ringstep_error_message());
  exit(EXIT_FAILURE);
}

#endif
