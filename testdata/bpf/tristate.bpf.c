/* An option that is declared with an enum of the program's own. */
#include "common.h"

enum state { NO, YES, MODULE };
extern enum state CONFIG_BPF __kconfig __weak;

ANYWHERE int own_enum(void *ctx)
{
	// want *: fail kconfig
	return CONFIG_BPF;
}
