# The scripts and styles that the flame graph and the page embed.
$(BUILD)/lib/export/svg.o $(BUILD)/lib/export/html.o: $(wildcard lib/export/page/*)
