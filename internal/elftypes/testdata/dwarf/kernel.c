#include "types.h"

__attribute__((section(".data..percpu"))) long per_cpu = 1;
int plain = LOOSE;

static inline __attribute__((always_inline)) int inlined(int x) { return x + plain; }
int only_declared(int x);

int visit(struct all *all, int depth, ...)
{
	struct local { long a; } volatile local = { depth };
	return inlined(all->grid[1][2]) + only_declared(local.a);
}

void idle(void) {}
