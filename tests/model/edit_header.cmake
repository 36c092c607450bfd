# cmake -DEDIT=SCRIPT -P edit_header.cmake: writes an edited copy of a header. SCRIPT sets `source`, `copy`,
# `edit_count`, and `old_N` and `new_N` for each edit, counting from 1.
include(${EDIT})
file(READ ${source} text)
foreach(n RANGE 1 ${edit_count})
  string(FIND "${text}" "${old_${n}}" first)
  string(FIND "${text}" "${old_${n}}" last REVERSE)
  if(first EQUAL -1 OR NOT first EQUAL last)
    message(FATAL_ERROR "${source} must hold this text exactly once. Bring tests/model up to date.\n  ${old_${n}}")
  endif()
  string(REPLACE "${old_${n}}" "${new_${n}}" text "${text}")
endforeach()
file(WRITE ${copy} "${text}")
