// The wheel exports these, but leaves their header out.
#include <cstddef>
#include <cstdint>

namespace executorch::extension::threadpool {
struct ThreadPool {
  size_t get_thread_count() const;
  bool _unsafe_reset_threadpool(uint32_t count);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool
