# Make compares only times, so it would miss a change of flags, of compiler or of the list of
# sources. $(RECORDS)/NAME holds the text of record_NAME, and is written only when that differs.
COMPILER_VERSION := $(shell $(CC) --version 2>/dev/null | head -n 1)

define rule_for_record
$(RECORDS)/$(1):
	@mkdir -p $$(@D)
	@printf '%s\n' $$(call quote,$$(strip $$(record_$(1)))) > $$@
ifneq ($$(strip $$(file <$(RECORDS)/$(1))),$$(strip $$(record_$(1))))
$(RECORDS)/$(1): changed
endif
endef

.PHONY: changed
$(foreach name,$(filter record_%,$(.VARIABLES)),$(eval $(call rule_for_record,$(name:record_%=%))))
