/* Weak __kconfig variables that libbpf does not know. */
#include "common.h"

extern int LINUX_HAS_EVERYTHING __kconfig __weak;
extern int HZ __kconfig __weak;

ANYWHERE int without_prefix(void *ctx)
{
	if (LINUX_HAS_EVERYTHING)
		return 0;
	// want *: fail kconfig
	return HZ;
}
