# shellcheck shell=bash
# Traps, pipelines, subshells and a timed read, and then the state of its signals.
trap 'echo trapped' USR1
double() { echo $(($1 * 2)); }
for i in 1 2 3; do double "$i" | tr 0-9 a-j; done
kill -USR1 $$
largest=$(seq 1000 | sort -rn | sed -n 1p)
(echo "background $largest") &
wait
read -r -t 0.05 _ || echo "no input"
while read -r line; do
	[[ $line == Sig[BIC]* ]] && echo "$line"
done </proc/$$/status
exit 3
