# shellcheck shell=bash
# Bash completion for sdt-trace and sdt-list. It uses bash-completion where that is loaded.
#
# Names from a target are untrusted. They never pass through eval or compgen -W, and _sdtrace_offer
# drops any that is not plain. The command line is not evaluated either, and no target is run.
#
# The helpers share these variables of _sdtrace:
#   words, current	the command line, unquoted, and the index of the word at the cursor
#   cur, quote		that word up to the cursor, and the quote that is open there
#   typed		the end of it that readline will replace, as it was typed
#   lister, targets	the sdt-list to run, and its arguments for what the line names

# Splits text as the shell would, but expands nothing. COMP_WORDS will not do: it is also split at
# each colon, and keeps its quotes. Sets words, quote, and cur to the last word.
_sdtrace_split() {
	local text=$1 i char in_word=

	words=() cur='' quote=
	for ((i = 0; i < ${#text}; i++)); do
		char=${text:i:1}
		case $quote$char in
		[[:space:]])
			[[ ! $in_word ]] || words+=("$cur")
			cur='' in_word=
			continue
			;;
		\' | \") quote=$char ;;
		\'\' | \"\") quote= ;;
		\\ | \"\\) i=$((i + 1)) cur+=${text:i:1} ;;
		*) cur+=$char ;;
		esac
		in_word=1
	done
	words+=("$cur")
}

# The _ makes sure that there is a word at the cursor.
_sdtrace_read_line() {
	local before=${COMP_LINE:0:COMP_POINT} after=${COMP_LINE:COMP_POINT} open start

	_sdtrace_split "$before"
	current=$((${#words[@]} - 1)) start=$cur open=$quote
	_sdtrace_split "${before}_$after"
	# A quote that is still being typed would swallow the target after it.
	[[ ! $quote ]] || _sdtrace_split "${before}_$open$after"
	cur=$start quote=$open
}

# _sdtrace_offer START NAME...: offers each START + NAME that continues the current word. A reply
# is what was typed and then the rest, so it is right wherever COMP_WORDBREAKS cut the word.
_sdtrace_offer() {
	local start=$1 name rest LC_ALL=C

	for name in "${@:2}"; do
		[[ $name && $name != *[^[:alnum:]_.:/+*\(\)-]* && $start$name == "$cur"* ]] || continue
		rest=$start$name
		rest=${rest:${#cur}}
		[[ $quote || ! $rest ]] || printf -v rest %q "$rest"
		COMPREPLY+=("$typed$rest")
	done
}

# _sdtrace_paths START END: paths after START. That of a file is followed by END.
_sdtrace_paths() {
	local path prefix=${cur#"$1"}

	[[ $prefix != *[\$\`]* ]] || return 0
	while IFS= read -r path; do
		if [[ -d $path ]]; then
			_sdtrace_offer "$1" "$path/"
		else
			_sdtrace_offer "$1" "$path$2"
		fi
	done < <(compgen -f -- "$prefix")
}

# sdt-trace also takes lists, and names. Those are offered once a letter has been typed.
_sdtrace_pids() {
	local start=$1 pids

	[[ $tool == sdt-list || $cur != *,* ]] || start=${cur%,*},
	if [[ $tool == sdt-trace && ${cur#"$start"} == [^0-9]* ]]; then
		mapfile -t pids < <(cat /proc/[0-9]*/comm 2>/dev/null)
		_sdtrace_offer "$start" "${pids[@]}"
	else
		mapfile -t pids < <(compgen -G '/proc/[0-9]*')
		_sdtrace_offer "$start" "${pids[@]#/proc/}"
	fi
}

# Sets file to the regular file that a word names, in PATH if need be.
_sdtrace_find() {
	file=${1/#\~\//$HOME/}
	[[ $file == */* || -f $file ]] || file=$(type -P -- "$file")
	[[ -f $file ]]
}

# Adds the libraries of the loader's cache that a probe's FILE would match.
_sdtrace_add_libraries() {
	local path

	(($#)) || return 0
	while IFS= read -r path; do
		targets+=("$path")
	done < <(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null | NAMES="$*" awk '
		BEGIN { count = split(ENVIRON["NAMES"], names, " ") }
		{
			for (i = 1; i <= count; i++)
				if (index($1, names[i]) == 1 &&
				    substr($1, length(names[i]) + 1) ~ /^($|\.|-[0-9])/)
					print $NF
		}')
}

_sdtrace_add_file() {
	local file

	! _sdtrace_find "$1" || targets+=("${file/#-/./-}")
}

# The program and the libraries that it names itself. ldd would find more, but may run its code.
_sdtrace_add_command() {
	local file needed

	_sdtrace_find "$1" || return 0
	_sdtrace_add_file "$file"
	mapfile -t needed < <(LC_ALL=C readelf -d -- "$file" 2>/dev/null |
		sed -n 's/.*(NEEDED).*\[\(.*\)\]$/\1/p')
	_sdtrace_add_libraries "${needed[@]}"
}

# A value of -p, or a variable that holds one. A local called pid would hide the likeliest. The
# first of a list will do, and the oldest process of a name, of which the kernel keeps 15 bytes.
_sdtrace_add_pid() {
	[[ ! $1 =~ ^\$\{?([A-Za-z_][A-Za-z0-9_]*)\}?$ ]] || set -- "${!BASH_REMATCH[1]-}"
	set -- "${1%%[,[:space:]]*}"
	[[ ! $1 =~ ^[A-Za-z_][A-Za-z0-9_.-]*$ ]] || set -- "$(pgrep -ox -- "${1:0:15}" 2>/dev/null)"
	[[ ! $1 =~ ^[0-9]+$ ]] || targets+=(-p "$1")
}

# _sdtrace_list SED_SCRIPT OPTION...: sets names from sdt-list's JSON. It downloads nothing.
_sdtrace_list() {
	names=()
	((${#targets[@]})) || return 0
	mapfile -t names < <(DEBUGINFOD_URLS='' "$lister" --json "${@:2}" "${targets[@]}" 2>/dev/null |
		LC_ALL=C sed -nE "$1" | LC_ALL=C sort -u)
}

# _sdtrace_markers START [FILE:]
_sdtrace_markers() {
	local names count=${#COMPREPLY[@]}

	_sdtrace_list 's/.*,"provider":"([^"]*)","name":"([^"]*)".*/\1:\2/p' -m "usdt:${2-}*:*"
	_sdtrace_offer "$1" "${names[@]}"
	# After a path, and in a pattern, the provider may be left out.
	if ((${#COMPREPLY[@]} == count)) && [[ $1 == */* || $tool == sdt-list ]]; then
		_sdtrace_offer "$1" "${names[@]#*:}"
	fi
}

# _sdtrace_functions START [FILE:]: C++ names go without their parameters, unless they are mangled.
_sdtrace_functions() {
	local names prefix=${cur#"$1"} key=name

	[[ $prefix != _Z* ]] || key=symbol
	_sdtrace_list 's/.*,"'$key'":"([^"]*)".*/\1/; s/([^.])\(.*/\1/; s/\[abi:[^]]*\]//g; p' \
		--functions -m "uprobe:${2-}${prefix%%[:(]*}*"
	_sdtrace_offer "$1" "${names[@]}"
}

# _sdtrace_names START markers|functions: completes [FILE:]NAME.
_sdtrace_names() {
	local start=$1 rest=${cur#"$1"}
	local file=${rest%%:*} all=("${targets[@]}")

	if [[ $rest == *:* && $rest != "$file"::* ]]; then
		if [[ $file == */* ]]; then
			[[ ! -f ${file//\"/} ]] || targets=(-- "${file//\"/}")
		elif [[ ${targets[0]-} != -p ]]; then
			_sdtrace_add_libraries "$file"
		fi
		"_sdtrace_$2" "$start$file:" "$file:"
		targets=("${all[@]}")
	elif [[ $rest == [./]* ]]; then
		_sdtrace_paths "$start" :
		return
	fi
	((${#COMPREPLY[@]})) || "_sdtrace_$2" "$start"
}

_sdtrace_probe() {
	local start=$1

	case ${cur#"$start"} in
	usdt:*) _sdtrace_names "${start}usdt:" markers ;;
	uprobe:*) _sdtrace_names "${start}uprobe:" functions ;;
	uretprobe:*) _sdtrace_names "${start}uretprobe:" functions ;;
	line:[./]*) _sdtrace_paths "${start}line:" : ;;
	line:*) ;;
	*)
		_sdtrace_markers "$start"
		_sdtrace_offer "$start" "${@:2}"
		;;
	esac
}

# The names that the line's probes give to fields.
_sdtrace_fields() {
	local text="${words[*]}"

	while [[ $text =~ [\(,]\ *([A-Za-z_][A-Za-z0-9_]*)\ *=([^=].*) ]]; do
		text=${BASH_REMATCH[2]}
		_sdtrace_offer "$1" "${BASH_REMATCH[1]}"
	done
}

# _sdtrace_value OPTION START
_sdtrace_value() {
	case $1 in
	-b | --backend) _sdtrace_offer "$2" auto tracefs perf ptrace jump ;;
	--format) _sdtrace_offer "$2" text json tree folded perfetto ;;
	--hist | --sum | --by) _sdtrace_fields "$2" ;;
	--under) _sdtrace_names "$2" functions ;;
	--sort) _sdtrace_offer "$2" count total self max ;;
	-p | --pid) _sdtrace_pids "$2" ;;
	--raise | --stack-of) _sdtrace_probe "$2" ;;
	-o | --output) compopt -o default ;;
	--debug-dir) compopt -o dirnames ;;
	-f | --file)
		_sdtrace_offer "$2" cxx hosts jvm openssl postgresql python ruby
		((${#COMPREPLY[@]} == 0)) || _sdtrace_paths "$2" ''
		compopt -o default
		;;
	-m | --match)
		if [[ $tool == sdt-trace ]]; then
			_sdtrace_fields "$2"
		elif [[ " ${words[*]} " == *' --functions '* ]]; then
			_sdtrace_names "$2" functions
		else
			_sdtrace_probe "$2"
		fi
		;;
	esac
}

# Sets option to the one in a word that takes a value, or to nothing. If the value is in the same
# word, as in --pid=1 and -vp1, sets start to what precedes it.
_sdtrace_option() {
	option='' start=
	if [[ $1 == --* && " ${with_value[*]} " == *" ${1%%=*} "* ]]; then
		option=${1%%=*}
		[[ $1 != *=* ]] || start=$option=
	elif [[ $1 =~ ^-[chvV]*([a-z]) && " ${with_value[*]} " == *" -${BASH_REMATCH[1]} "* ]]; then
		option=-${BASH_REMATCH[1]}
		[[ $1 == "${BASH_REMATCH[0]}" ]] || start=${BASH_REMATCH[0]}
	fi
}

# Finds the targets, and sets dashes to the index of "--" and pending to the option before the cursor.
_sdtrace_scan() {
	local i option start value

	for ((i = 1; i < ${#words[@]}; i++)); do
		if ((i == current)); then
			continue
		elif [[ ${words[i]} == -- && $tool == sdt-trace ]]; then
			dashes=$i
			((current > i)) || _sdtrace_add_command "${words[i + 1]-}"
			return
		fi
		_sdtrace_option "${words[i]}"
		value=${words[i]#"$start"}
		if [[ $option && ! $start ]]; then
			value=${words[++i]-}
			((i != current)) || pending=$option
		fi
		case $tool$option in
		*-p | *--pid) _sdtrace_add_pid "$value" ;;
		sdt-list) _sdtrace_add_file "$value" ;;
		esac
	done
}

_sdtrace_commands() {
	local names

	mapfile -t names < <([[ $cur == *[/\$\`]* ]] || compgen -c -- "$cur")
	_sdtrace_offer '' "${names[@]}"
}

# What follows "--" is a command line of its own.
_sdtrace_command_line() {
	local i

	if declare -F _command_offset >/dev/null; then
		for ((i = 1; i < COMP_CWORD; i++)); do
			[[ ${COMP_WORDS[i]} != -- ]] || break
		done
		_command_offset $((i + 1))
	else
		((current > dashes + 1)) || _sdtrace_commands
		compopt -o default
	fi
}

_sdtrace() {
	local IFS=$' \t\n' tool=${1##*/} typed=$2 lister=sdt-list file
	local words current cur quote targets=() dashes='' pending='' option start flags with_value

	if [[ $tool == sdt-list ]]; then
		flags=(--functions --help --json --verbose --version)
		with_value=(--debug-dir -m --match -p --pid)
	else
		flags=(--all --calls --check --count --help --json --latency --leaks --lossless
			--no-follow --outstanding --stack --tree --trust-seccomp --verbose
			--version --wait)
		with_value=(-b --backend --buffer --by --debug-dir --depth -d --duration -f --file
			--format --hist --interval --match -n --max-events -o --output -p --pid
			--raise --sample --slower --sort --stack-of --stack-size --sum --under
			--strsize --top)
	fi
	[[ $1 != */* ]] || ! _sdtrace_find "${1%/*}/sdt-list" || lister=$file

	COMPREPLY=()
	_sdtrace_read_line
	_sdtrace_scan
	_sdtrace_option "$cur"
	if [[ $dashes ]] && ((current > dashes)); then
		_sdtrace_command_line
		return 0
	elif [[ $pending ]]; then
		_sdtrace_value "$pending" ''
	elif [[ $start ]]; then
		_sdtrace_value "$option" "$start"
	elif [[ $cur == -* ]]; then
		_sdtrace_offer '' "${flags[@]}" "${with_value[@]}"
	elif [[ $tool == sdt-trace ]]; then
		_sdtrace_probe '' usdt: uprobe: uretprobe: line:
	else
		[[ ! $cur ]] || _sdtrace_commands
		((${#COMPREPLY[@]} == 0)) || _sdtrace_paths '' ''
		compopt -o default
	fi
	[[ ${#COMPREPLY[@]} != 1 || ${COMPREPLY[0]} != *[:/] ]] || compopt -o nospace
}

complete -F _sdtrace sdt-list sdt-trace
