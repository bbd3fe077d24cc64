// The wheel exports this, but leaves its header out.
#include <cstdint>

namespace executorch::extension::cpuinfo {
uint32_t get_num_performant_cores();
}
