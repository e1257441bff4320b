#pragma once

#include <pthread.h>

#include <memory>
#include <new>

namespace mxcore {

/// The calling thread's one object of type `T`, which is destroyed when that thread ends. Unlike a `thread_local`, it
/// is not destroyed when the thread calls `exit`, whose handlers may yet call the library.
template <class T>
T& per_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    if (::pthread_key_create(&created, [](void* object) { delete static_cast<T*>(object); }) != 0) {
      throw std::bad_alloc();
    }
    return created;
  }();
  if (void* const object = ::pthread_getspecific(key)) return *static_cast<T*>(object);
  auto object = std::make_unique<T>();
  if (::pthread_setspecific(key, object.get()) != 0) throw std::bad_alloc();
  return *object.release();
}

}  // namespace mxcore
