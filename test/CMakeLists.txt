find_program(TD_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} ${PROJECT_SOURCE_DIR}/.venv/bin)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${TD_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR})

foreach(page attributes conversions kernel-ops ops transforms)
  # If one fails, build the target td-update-reference.
  add_test(NAME reference-${page} COMMAND ${CMAKE_COMMAND} -E compare_files
    ${PROJECT_BINARY_DIR}/include/TensorDialect/reference/${page}.md
    ${PROJECT_SOURCE_DIR}/docs/reference/${page}.md)
endforeach()

# It links to our targets as a project would that has us as a subdirectory.
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/embedding embedding)
