#include "types.h"

struct later { struct list list; int own; };
later_t instance;

int probe(struct all *all) { return all->count.counter + LOOSE; }
