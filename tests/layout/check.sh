#!/usr/bin/env bash
# check.sh SOURCE_FOLDER fails if a folder includes a header of one that sim/CMakeLists.txt lists
# after it, if a folder is not listed, or if two headers define types of one name.
set -euo pipefail
cd "$1"
order="schedule $(sed -n 's/^tilesim_library(\([a-z_]*\) .*/\1/p' sim/CMakeLists.txt | tr '\n' ' ')"
grep -rE --include='*.[ch]pp' '^#include "' sim validation | awk -F ':#include ' -v order="$order" '
  function place(path, parts) {
    gsub(/"/, "", path)
    split(path, parts, "/")
    return places[parts[1] == "sim" || parts[2] == "fit" ? parts[2] : parts[1]]
  }
  BEGIN { for (n = split(order, names, " "); n > 0; n--) places[names[n]] = n }
  !place($1) || !place($2) || place($2) > place($1) { print $1 " includes " $2; failed = 1 }
  END { if (failed) print "The order of the folders is: " order; exit failed }'
# The linker would merge their inline functions without a word.
twice=$(grep -rhoE --include='*.hpp' '^(struct|class|enum class) [A-Za-z]+ [^;]*\{' sim validation |
  awk '{ print $1 == "enum" ? $3 : $2 }' | sort | uniq -d)
[[ -z $twice ]] || { echo "Defined in two headers: $twice"; exit 1; }
