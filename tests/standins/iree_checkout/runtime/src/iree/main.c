#include <unistd.h>

int main(int argc, char **argv) { return execv(REAL_TOOL, argv); }
