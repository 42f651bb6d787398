# shellcheck shell=bash
# The two-step jobs in Java: how they are built and tuned.
java_sources=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
hadoop=$java_sources/../../scripts/hadoop/hadoop
declare -A java_classes=([inverted-index]=InvertedIndex [common-friends]=CommonFriends)

# Usage: build_java DIR
build_java() {
  javac -proc:none -cp "$("$hadoop" classpath)" -d "$1/classes" "$java_sources"/*.java
  jar --create --file "$1/jobs.jar" -C "$1/classes" .
}

# Usage: run_java DIR JOB [-DNAME=VALUE...] IN VIA OUT
run_java() {
  "$hadoop" jar "$1/jobs.jar" "${java_classes[$2]}" -Dbench.cores="$(nproc)" \
    -Dmapreduce.task.io.sort.{mb=800,factor=100} -Dio.file.buffer.size=131072 \
    -Dmapreduce.reduce.input.buffer.percent=0.5 -Dmapreduce.job.reduce.slowstart.completedmaps=1 \
    "${@:3}"
}
