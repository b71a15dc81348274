# Installing and packaging. Nothing here touches the running kernel or needs its headers.

## make install       the tool, libraries, headers and manuals, under PREFIX (/usr/local); DESTDIR too
## make install-dkms  the module's sources, for DKMS to build, under /usr/src
## make deb           Debian packages, in build/deb/

PREFIX ?= /usr/local
prefix := $(if $(filter /%,$(firstword $(PREFIX))),$(PREFIX),$(CURDIR)/$(PREFIX))
LIBDIR ?= $(prefix)/lib
UNITDIR ?= $(prefix)/lib/systemd/system
UDEVDIR ?= $(prefix)/lib/udev/rules.d
DKMSDIR ?= /usr/src

SUBCOMMANDS := $(shell sed -n 's/^int \([a-z]*\)_main.*/\1/p' userspace/cli/commands.h)
MAN := $(BUILD)/share/man

# What goes under share/ is first laid out in build/share/.
.PHONY: data install install-dkms deb
# With userspace, so that `sudo make install` leaves no files of root's for a later make to rewrite.
userspace: data
data: $(MAN)/man1/jfrprof.1 $(SUBCOMMANDS:%=$(MAN)/man1/jfrprof-%.1) $(MAN)/man3/jfrprof.3 \
	$(BUILD)/share/bash-completion/completions/jfrprof

$(MAN)/man1/jfrprof-%.1: packaging/man/from-help.awk $(TOOL)
	$(call step,MAN) { $(TOOL) --help && echo && $(TOOL) $* --help; } >$@.help && \
		awk -v command=$* -v version=$(VERSION) -f $< $@.help >$@ && rm $@.help

$(MAN)/man1/jfrprof.1 $(MAN)/man3/jfrprof.3: packaging/man/$$(@F) VERSION
	$(call step,MAN) sed 's/@VERSION@/$(VERSION)/' $< >$@

$(BUILD)/share/bash-completion/completions/jfrprof: packaging/completion.bash
	$(call step,CP) cp $< $@

# $(call put,MODE,FILES,DIRECTORY) and $(call put_edited,FILE,DESTINATION)
put = install -D -m $1 -t '$(DESTDIR)$3' $2
put_edited = sed -e 's|@PREFIX@|$(prefix)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' \
	-e 's|@INCLUDEDIR@|$(prefix)/include|; s|/usr/bin/jfrprof|$(prefix)/bin/jfrprof|' $1 | \
	install -D -m 644 /dev/stdin '$(DESTDIR)$2'

# The installed tool differs from the built one only in where it looks for the malloc library.
TOOL_TO_INSTALL := $(BUILD)/obj/jfrprof-to-install
library_directory = $(shell realpath -ms --relative-to='$(prefix)/bin' '$(LIBDIR)')

.PHONY: $(TOOL_TO_INSTALL)
$(TOOL_TO_INSTALL): userspace/features/heap/preload.c $(call objects,obj,cli) $(call archives,obj)
	$(call step,LD) $(compile_obj) $(PROJECT_CPPFLAGS) $(PROJECT_CFLAGS) $(TOOL_LDFLAGS) $(LDFLAGS) \
		-DLIBRARY_DIRECTORY='"$(library_directory)"' -o $@ $< $(link_inputs) $(TOOL_LIBS)

install: userspace data $(TOOL_TO_INSTALL)
	install -D -m 755 $(TOOL_TO_INSTALL) '$(DESTDIR)$(prefix)/bin/jfrprof'
	$(call put,644,$(addprefix $(BUILD)/lib/,$(LIB_SONAME) libjfrprof.a libjfrprof-malloc.so),$(LIBDIR))
	ln -sf $(LIB_SONAME) '$(DESTDIR)$(LIBDIR)/libjfrprof.so'
	cp -RP --remove-destination $(PLATFORM_FOLDER) '$(DESTDIR)$(LIBDIR)'
	chmod -R u=rwX,go=rX '$(DESTDIR)$(LIBDIR)/jfrprof'
	$(call put,644,userspace/lib/include/jfrprof.h,$(prefix)/include)
	$(call put,644,uapi/*.h,$(prefix)/include/jfrprof/uapi)
	$(call put_edited,userspace/lib/api/jfrprof.pc.in,$(LIBDIR)/pkgconfig/jfrprof.pc)
	$(call put_edited,packaging/jfrprof@.service,$(UNITDIR)/jfrprof@.service)
	$(call put_edited,packaging/jfrprof-push@.service,$(UNITDIR)/jfrprof-push@.service)
	$(call put,644,packaging/settings/*.jfc,$(prefix)/share/jfrprof)
	$(call put,644,packaging/60-jfrprof.rules,$(UDEVDIR))
	cd $(BUILD) && find share -type f | while read -r file; do \
		install -D -m 644 "$$file" '$(DESTDIR)$(prefix)'/"$$file" || exit; done

install-dkms:
	$(call put,644,Kbuild VERSION,$(DKMSDIR)/jfrprof-$(VERSION))
	find kmod uapi -name '*.[ch]' | while read -r file; do \
		install -D -m 644 "$$file" '$(DESTDIR)$(DKMSDIR)/jfrprof-$(VERSION)'/"$$file" || exit; done
	$(call put_edited,packaging/dkms.conf,$(DKMSDIR)/jfrprof-$(VERSION)/dkms.conf)

deb:
	@tests/packages/install build extra/deb
	@packaging/build-deb $(BUILD)/deb
