/* A library with a symbol table, a stub and unwind tables, which is a seed for the ELF reader. */
int elsewhere(int);
int sample(int count);

static __attribute__((noinline)) int inner(int count)
{
    volatile char room[200] = {0};

    return elsewhere(room[count]) + 1;
}

int sample(int count)
{
    return inner(count) * inner(count + 1);
}
