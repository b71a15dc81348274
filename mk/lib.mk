# libjfrprof (scopes and arenas) and libjfrprof-malloc (the interposer). They share lib/core.

LIB_SONAME := libjfrprof.so.1
OBJCOPY ?= objcopy

lib_objects = $(patsubst %,$(BUILD)/pic/%.o,\
	$(basename $(wildcard userspace/lib/$1/*.c userspace/lib/$1/$(ARCHITECTURE)/*.[cS])))
LIB_API_OBJECTS := $(call lib_objects,api) $(call lib_objects,core)
LIB_MALLOC_OBJECTS := $(call lib_objects,malloc) $(call lib_objects,core)

# Exceptions and the profiler's own stack walk pass through these frames. Link-time optimisation
# could merge them with the caller's, in the static library.
# musl lacks the functions that fortified code calls.
LIB_CFLAGS := -fPIC -fvisibility=hidden -fasynchronous-unwind-tables -fno-plt -fno-lto \
	-U_FORTIFY_SOURCE
# Symbols are bound at load, since lazy binding needs kilobytes of stack. nodelete keeps a plugin
# that is loaded again and again from leaving a mapping behind each time. initfirst connects
# before another library's constructor can install a seccomp filter.
LIB_LDFLAGS := -shared -pthread -Wl,-z,defs,-z,relro,-z,now,-z,nodelete,-z,initfirst,--as-needed

compile_lib = $(CC) $(CPPFLAGS) $(CFLAGS) $(PROJECT_CPPFLAGS) $(PROJECT_CFLAGS) $(LIB_CFLAGS) \
	$(DEPFLAGS) -c -o $@ $<
link_lib = $(CC) $(CFLAGS) $(LDFLAGS) $(LIB_LDFLAGS) -o $@ $(filter %.o,$^)
link_api = $(link_lib) -Wl,-soname,$(LIB_SONAME),--version-script=userspace/lib/api/libjfrprof.map
# A program that brings its own malloc() or free() must get the calls that the library passes on.
link_malloc = $(link_lib) -Wl,-soname,libjfrprof-malloc.so,-Bno-symbolic

# `record` preloads jfrprof/${PLATFORM}/libjfrprof-malloc.so; features/heap/preload.c says why.
PLATFORM_FOLDER := $(BUILD)/lib/jfrprof
PLACEHOLDER_32_BIT := $(PLATFORM_FOLDER)/i686/libjfrprof-malloc.so

libs: $(addprefix $(BUILD)/lib/,libjfrprof.so libjfrprof.a libjfrprof-malloc.so) \
	$(PLACEHOLDER_32_BIT)

$(BUILD)/pic/%.o: %.c
	$(call step,CC) $(compile_lib)

$(BUILD)/pic/%.o: %.S
	$(call step,AS) $(compile_lib)

$(BUILD)/lib/$(LIB_SONAME): $(LIB_API_OBJECTS) userspace/lib/api/libjfrprof.map
	$(call step,LD) $(link_api)

$(BUILD)/lib/libjfrprof.so: $(BUILD)/lib/$(LIB_SONAME)
	$(call step,LN) ln -sf $(LIB_SONAME) $@

# One object whose inner names are local, so that they cannot clash with a program's.
$(BUILD)/pic/libjfrprof.o: $(LIB_API_OBJECTS)
	$(call step,LD) $(LD) -r -o $@ $^ && $(OBJCOPY) --localize-hidden $@

$(BUILD)/lib/libjfrprof.a: $(BUILD)/pic/libjfrprof.o
	$(call step,AR) rm -f $@; $(AR) qcs $@ $<

$(BUILD)/lib/libjfrprof-malloc.so: $(LIB_MALLOC_OBJECTS)
	$(call step,LD) $(link_malloc)

# An empty library, which needs no 32-bit libc, and the links for the other platforms.
$(PLACEHOLDER_32_BIT):
	$(call step,LD) $(CC) -m32 -shared -nostdlib -ffreestanding -s -xc /dev/null -o $@ && \
		chmod -x $@ && cd $(PLATFORM_FOLDER) && ln -sf ../$(@F) . && \
		for name in x86_64 haswell xeon_phi '$${PLATFORM}'; do \
			mkdir -p $$name && ln -sf ../../$(@F) $$name/; done && \
		mkdir -p i586 && ln -sf ../i686/$(@F) i586/

# The same objects around a mock of the device, for the tests on the host.
MOCK_OBJECT := $(BUILD)/pic/tests/mock/mock_device.o
MOCK_LDFLAGS := -Wl,--wrap=system_call,--wrap=doorbell_ring,--wrap=random_distance

$(BUILD)/tests/mock/$(LIB_SONAME): $(LIB_API_OBJECTS) $(MOCK_OBJECT)
	$(call step,LD) $(link_api) $(MOCK_LDFLAGS)

$(BUILD)/tests/mock/libjfrprof-malloc.so: $(LIB_MALLOC_OBJECTS) $(MOCK_OBJECT)
	$(call step,LD) $(link_malloc) $(MOCK_LDFLAGS)

$(BUILD)/examples/%: examples/%.c userspace/lib/include/jfrprof.h | libs
	$(call step,CC) $(CC) -std=c99 $(CFLAGS) $(C_WARNINGS) -Iuserspace/lib/include -o $@ $< \
		-L$(BUILD)/lib -ljfrprof -Wl,-rpath,'$$ORIGIN/../lib'
