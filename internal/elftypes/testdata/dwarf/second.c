#include "types.h"

struct later { int only_here; };
later_t second;

__attribute__((weak)) int visit(long overridden) { return overridden; }
int only_declared(int x) { return x; }
