typedef unsigned char u8;
typedef struct { int counter; } atomic_t;
typedef struct later later_t;

enum colour { RED, GREEN = 200, BLUE = 0x80000000 };
enum sign { MINUS = -2, PLUS = 2 };
enum wide { WIDE = 0x100000000 };
enum { LOOSE = 7 };

struct list { struct list *next, *prev; };

struct bits {
	u8 a : 3, b : 4;
	unsigned c : 17;
	int : 0;
	long long d : 33;
	enum sign e : 3;
	_Bool f : 1;
};

struct __attribute__((packed)) packed {
	u8 a : 5;
	unsigned b : 20;
	long c;
};

struct all {
	struct list list;
	atomic_t count, *counts;
	const char *const name;
	volatile int *restrict reg;
	later_t *later;
	struct { short x; } *unnamed;
	int (*call)(struct list, enum colour, ...);
	union { float f; struct { signed char lo, hi; }; };
	enum colour colour;
	enum wide wide;
	struct bits bits;
	struct packed packed;
	int grid[2][3];
	int none[0];
	char tail[];
};
