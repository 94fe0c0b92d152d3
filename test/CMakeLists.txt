find_program(TD_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} ${PROJECT_SOURCE_DIR}/.venv/bin)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${TD_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR})
