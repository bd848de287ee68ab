// Another thread may still be compiling when the process exits, so LLVM's globals must outlive it.
// The linker sends the plug-in's requests for destructors here. It is never unloaded.

extern "C" int keep_at_exit(void (*)(void*), void*, void*) __asm__("__wrap___cxa_atexit");

int keep_at_exit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) { return 0; }
