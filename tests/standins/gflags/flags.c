/* The stand-in checkout's submodule: as much of gflags as its runner needs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *known[16], *helps[16];
static int count;

static const char* value(const char* argument, const char* name) {
  size_t length = strlen(name);
  int same = !strncmp(argument, "--", 2) && !strncmp(argument + 2, name, length);
  return same && argument[length + 2] == '=' ? argument + length + 3 : NULL;
}

const char* flag(int argc, char** argv, const char* name, const char* otherwise, const char* help) {
  helps[count] = help;
  known[count++] = name;
  for (int i = 1; i < argc; i++)
    if (value(argv[i], name)) otherwise = value(argv[i], name);
  return otherwise;
}

void refuse_other_flags(int argc, char** argv) {
  for (int i = 1; i < argc; i++) {
    int found = 0;
    for (int k = 0; k < count; k++) found |= value(argv[i], known[k]) != NULL;
    if (found) continue;
    const char* name = argv[i] + strspn(argv[i], "-");
    if (!strncmp(name, "help", 4)) {
      for (int k = 0; k < count; k++) printf("    -%s (%s)\n", known[k], helps[k]);
    } else if (name == argv[i]) {
      fprintf(stderr, "Extra commandline args: %s\n", name);
    } else {
      fprintf(stderr, "ERROR: unknown command line flag '%.*s'\n", (int)strcspn(name, "="), name);
    }
    exit(1);
  }
}
