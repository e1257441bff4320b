// libcore never destroys its static objects, such as the registry of operators: during `exit`, other threads and the
// host's own handlers may still be calling it. The linker sends here each request to register a destructor.
// That includes std::atexit, so the core uses `call_at_exit`.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage): ld names it.
extern "C" int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) { return 0; }
