/* A library whose variable has the name of a function of libc's. */
int daemon = 1;

__attribute__((constructor)) static void count(void)
{
    daemon++;
}
