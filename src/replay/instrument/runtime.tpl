{{- /*
The runtime of a chart's copy. The rewritten templates call these, and nothing else does.

Its state is one mapping. Between two files it waits in the context of every chart and subchart. While a
file renders it is taken out of those and passed from hand to hand, so nothing that a template does to a
context can lose it. Plain `and` and `or` are avoided where the second operand could fail, since older
Helms evaluate both.
*/}}

{{- /* (list STATE): fills an empty mapping. */}}
{{- define "becalm.prepare" }}
  {{- $state := index . 0 }}
  {{- $_ := set $state "setup" (include "becalm.setup" . | fromJson) }}
  {{- range list "table" "draws" "instants" "keyless" "lookups" "found" "texts" "files" }}
    {{- $_ := set $state . dict }}
  {{- end }}
{{- end }}

{{- /* Runs before every other file. */}}
{{- define "becalm.start" }}
  {{- $state := dict }}
  {{- template "becalm.prepare" list $state }}
  {{- $_ := set $state "table" (include "becalm.record" . | fromJson).draws }}
  {{- $_ := set $state "revision" .Release.Revision }}
  {{- $_ := set $state "upgrade" .Release.IsUpgrade }}
  {{- if $state.setup.as_install }}
    {{- $_ := set .Release "IsUpgrade" false }}
    {{- $_ := set .Release "IsInstall" true }}
  {{- end }}
  {{- with $state.setup.subchart }}
    {{- $_ := unset $.Values . }}
    {{- $_ := unset $.Subcharts . }}
  {{- end }}
  {{- $_ := set $state "release" .Release.Name }}
  {{- $_ := set $state "crds" dict }}
  {{- /* Of two subcharts with one name, .Subcharts has only one. Both share .Release. */}}
  {{- $_ := set $state "holders" (list .Release .) }}
  {{- template "becalm.subcharts" (list $state .) }}
  {{- range $state.holders }}{{ $_ := set . "becalm" $state }}{{ end }}
{{- end }}

{{- /* (list STATE CHART): notes each subchart's context, and the files in its crds/. Helm has left out the disabled ones. */}}
{{- define "becalm.subcharts" }}
  {{- $state := index . 0 }}
  {{- range $subchart := (index . 1).Subcharts }}
    {{- $_ := set $state "holders" (append $state.holders $subchart) }}
    {{- range $bytes := $subchart.Files.Glob "crds/**" }}
      {{- $_ := set $state.crds (toString $bytes | sha256sum) true }}
    {{- end }}
    {{- template "becalm.subcharts" (list $state $subchart) }}
  {{- end }}
{{- end }}

{{- /* Runs after every other file. becalm takes this document out of the stream. */}}
{{- define "becalm.log" }}
  {{- $state := .becalm }}
  {{- range $state.holders }}{{ $_ := unset . "becalm" }}{{ end }}
  {{- $log := pick $state "draws" "lookups" "texts" "files" "upgrade" "release" "crds" }}
  {{- $_ := set $log "is_verbatim" (eq $state.setup.reporting "everything") }}
  {{- printf "apiVersion: becalm/v1\nkind: BecalmLog\nmetadata:\n  name: log\nlog: %s\n" (toJson $log | b64enc) }}
{{- end }}

{{- /* (list CONTEXT TWIN): the top level of every file. Helm calls it, or `include` does. */}}
{{- define "becalm.file" }}
  {{- $context := index . 0 }}
  {{- $twin := index . 1 }}
  {{- $state := dict }}
  {{- $included := list }}
  {{- if typeIs "map[string]interface {}" $context }}
    {{- $included = $context.becalm }}
  {{- else if hasSuffix ".Values" (typeOf $context) }}
    {{- $state = $context.becalm }}
    {{- if and (not $state) (kindIs "map" $context.Release) }}{{ $state = $context.Release.becalm }}{{ end }}
  {{- end }}
  {{- if $included }}
    {{- include $twin $included }}
  {{- else if $state }}
    {{- $file := $context.Template.Name }}
    {{- range $state.holders }}{{ $_ := unset . "becalm" }}{{ end }}
    {{- $_ := set $state "file" $file }}
    {{- $_ := set $state "context" $context }}
    {{- $output := include $twin (list $state (dict "scope" $file "counts" dict) $context) }}
    {{- range $state.holders }}{{ $_ := set . "becalm" $state }}{{ end }}
    {{- $reporting := ternary "nothing" $state.setup.reporting (hasSuffix "NOTES.txt" $file) }}
    {{- if eq $reporting "everything" }}
      {{- $_ := set $state.files $file $output }}
    {{- else }}
      {{- if and (eq $reporting "hooks") (contains "helm.sh/hook" $output) }}
        {{- $_ := set $state.files $file $output }}
        {{- with $state.setup.skipped_hooks }}{{ $output = include "becalm.skip" (list . $output) }}{{ end }}
      {{- end }}
      {{- $output }}
    {{- end }}
  {{- else }}
    {{- /* Included by a text that was not rewritten: its draws are real, and nobody hears of them. */}}
    {{- $state := dict "file" "" "context" $context }}
    {{- template "becalm.prepare" list $state }}
    {{- include $twin (list $state (dict "scope" "" "counts" dict) $context) }}
  {{- end }}
{{- end }}

{{- /* (list HOOKS OUTPUT): a file's output, in which these hooks no longer run on an upgrade. */}}
{{- define "becalm.skip" }}
  {{- $skipped := index . 0 }}
  {{- range $position, $document := splitList "\n---" (index . 1) }}
    {{- if $position }}{{ "\n---" }}{{ end }}
    {{- $hook := dict }}
    {{- if contains "helm.sh/hook" $document }}
      {{- $hook = print ($document | replace "<no value>" "" | trim) "\n" | fromYaml }}
    {{- end }}
    {{- $metadata := $hook.metadata | default dict }}
    {{- $annotations := $metadata.annotations | default dict }}
    {{- $events := get $annotations "helm.sh/hook" }}
    {{- if and $events (has (printf "%v/%v/%v" $hook.kind ($metadata.namespace | default "") $metadata.name) $skipped) }}
      {{- $_ := set $annotations "becalm/skipped" $events }}
      {{- $_ := set $annotations "helm.sh/hook" (replace "-upgrade" "-install" $events) }}
      {{- /* The comment keeps Helm from trimming the end of a block. */}}
      {{- printf "\n%s\n# becalm: unchanged, so it is not run\n" (toYaml $hook) }}
    {{- else }}
      {{- $document }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* (list STATE AT IS_HASHED NAME CONTEXT): an `include` whose name is computed. */}}
{{- define "becalm.include" }}
  {{- $state := index . 0 }}
  {{- $at := index . 1 }}
  {{- $name := index . 3 }}
  {{- $context := last . }}
  {{- if hasKey $state.setup.twins $name }}
    {{- include (print "becalm:" $name) (list $state $at $context) }}
  {{- else if contains "/templates/" $name }}
    {{- /* A file gets the draws that it gets when Helm renders it, so a checksum covers what is
           deployed. Not so in a loop or with another context, where it may stand for something else. */}}
    {{- $trail := dict }}
    {{- template "becalm.trail" list $trail $at }}
    {{- $is_same_context := eq (printf "%p" $context) (printf "%p" $state.context) }}
    {{- if and $is_same_context (not (hasPrefix "_" (base $name))) (or (index . 2) (not $trail.elements)) }}
      {{- $at = dict "scope" $name "counts" dict }}
    {{- end }}
    {{- include $name (dict "becalm" (list $state $at $context)) }}
  {{- else }}
    {{- include $name $context }}
  {{- end }}
{{- end }}

{{- /* (list STATE AT TEXT CONTEXT). A text that may draw is logged, so that the next render has its edits. */}}
{{- define "becalm.tpl" }}
  {{- $state := index . 0 }}
  {{- $text := index . 2 }}
  {{- $edits := list }}
  {{- if contains "{{" $text }}
    {{- if regexMatch $state.setup.words $text }}
      {{- $digest := sha256sum $text }}
      {{- $_ := set $state.texts $digest $text }}
      {{- $edits = get $state.setup.edits $digest }}
    {{- end }}
  {{- end }}
  {{- if $edits }}
    {{- $pieces := list }}
    {{- $done := 0 }}
    {{- range $edits }}
      {{- $pieces = append $pieces (print (substr $done (int (index . 0)) $text) (index . 2)) }}
      {{- $done = int (index . 1) }}
    {{- end }}
    {{- tpl (join "" $pieces) (dict "Template" $state.context.Template "becalm" (list $state (index . 1) (last .))) }}
  {{- else if and (kindIs "map" (last .)) (not (contains "{{" $text)) }}
    {{- /* Helm would copy every template of the chart, only to give this text back. */}}
    {{- replace "<no value>" "" $text }}
  {{- else }}
    {{- tpl $text (last .) }}
  {{- end }}
{{- end }}

{{- /* (list STATE API_VERSION KIND NAMESPACE NAME). Each lookup takes Helm two requests, so it is made once. A chart may
       edit what it finds, so each call gets a copy. */}}
{{- define "becalm.lookup" }}
  {{- $state := index . 0 }}
  {{- $object := printf "%s/%s/%s" (index . 2) (index . 3) (index . 4) }}
  {{- $found := dict }}
  {{- if not (has $object $state.setup.missing) }}
    {{- $question := toJson (rest .) }}
    {{- if not (hasKey $state.found $question) }}
      {{- $_ := set $state.found $question (lookup (index . 1) (index . 2) (index . 3) (index . 4)) }}
    {{- end }}
    {{- $found = deepCopy (get $state.found $question) }}
  {{- end }}
  {{- $_ := set $state.lookups $object (not (empty $found)) }}
  {{- $_ := set $state "result" $found }}
  {{- "result" }}
{{- end }}

{{- /* (list TRAIL AT): fills TRAIL with the file, call sites and loop elements that led to AT. */}}
{{- define "becalm.trail" }}
  {{- $trail := index . 0 }}
  {{- $at := index . 1 }}
  {{- if hasKey $at "up" }}
    {{- template "becalm.trail" list $trail $at.up }}
    {{- if hasKey $at "site" }}
      {{- $_ := set $trail "sites" (append $trail.sites $at.site) }}
    {{- else }}
      {{- $_ := set $trail "elements" (append $trail.elements (include "becalm.element" $at)) }}
    {{- end }}
  {{- else }}
    {{- $_ := set $trail "scope" $at.scope }}
    {{- $_ := set $trail "counts" $at.counts }}
    {{- $_ := set $trail "sites" list }}
    {{- $_ := set $trail "elements" list }}
  {{- end }}
{{- end }}

{{- /* What a loop's element goes by: its key, else its name, else all of it. A counter, as from
       `until`, is only a position and is marked so. The keys that `split` makes are positions too. */}}
{{- define "becalm.element" }}
  {{- $identity := .element }}
  {{- if and (kindIs "string" .key) (not (regexMatch "^_[0-9]+$" (toString .key))) }}
    {{- $identity = .key }}
  {{- else if typeIs "map[string]interface {}" .element }}
    {{- /* The last that is there wins. */}}
    {{- range list "key" "email" "login" "user" "userName" "username" "id" "name" }}
      {{- $value := get $.element . }}
      {{- if and $value (not (has (kindOf $value) (list "map" "slice"))) }}
        {{- $identity = toString $value }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $text := toJson $identity }}
  {{- if typeIs "int" $identity }}#{{ end }}
  {{- if gt (len $text) 400 }}{{ sha256sum $text | quote }}{{ else }}{{ $text }}{{ end }}
{{- end }}

{{- /* (list STATE AT SITE CALL ARGUMENTS...) */}}
{{- define "becalm.draw" }}
  {{- $state := index . 0 }}
  {{- $call := index . 3 }}
  {{- $draw := dict "state" $state "at" (index . 1) "site" (index . 2) "call" $call "given" (slice . 4) }}
  {{- $_ := set $draw "arguments" $draw.given }}
  {{- if eq $call "now" }}
    {{- template "becalm.now" $draw }}
  {{- else if eq $call ".Release.Revision" }}
    {{- template "becalm.revision" $draw }}
  {{- else if eq $call "keys" "values" }}
    {{- template "becalm.order" $draw }}
  {{- else if eq $call ".Format" "date" "dateInZone" "date_in_zone" "htmlDate" "htmlDateInZone" }}
    {{- template "becalm.date" $draw }}
  {{- else if and (hasPrefix "gen" $call) (ne $call "genPrivateKey") }}
    {{- template "becalm.certificate" $draw }}
  {{- else }}
    {{- template "becalm.value" $draw }}
    {{- $_ := set $state "result" (ternary (atoi $draw.value) $draw.value (eq $call "randInt")) }}
  {{- end }}
  {{- "result" }}
{{- end }}

{{- /* Gives the draw its `value`: from earlier in this render, from the record, or from the real call. */}}
{{- define "becalm.value" }}
  {{- $state := .state }}
  {{- $trail := dict }}
  {{- template "becalm.trail" list $trail .at }}
  {{- $sites := append $trail.sites .site }}
  {{- $way := toJson (list $trail.scope $sites $trail.elements .call) }}
  {{- $count := get $trail.counts $way | default 0 }}
  {{- $_ := set $trail.counts $way (add1 $count) }}
  {{- $key := print $way $count | sha256sum | trunc 16 }}
  {{- $arguments := toJson .arguments | sha256sum | trunc 16 }}
  {{- with get $state.draws $key }}
    {{- if ne .arguments $arguments }}{{ $key = print $key $arguments | sha256sum | trunc 16 }}{{ end }}
  {{- end }}
  {{- if not (hasKey $state.draws $key) }}
    {{- $recorded := get $state.table $key | default dict }}
    {{- /* While a release is adopted, a value may be recorded without its arguments. */}}
    {{- $is_recorded := has $recorded.arguments (list $arguments "") }}
    {{- $made := $recorded }}
    {{- if not $is_recorded }}
      {{- $made = dict "call" .call "given" .given "state" $state }}
      {{- template "becalm.call" $made }}
    {{- end }}
    {{- $entry := dict "call" .call "arguments" $arguments "given" .arguments "value" $made.value "private_key" ($made.private_key | default "") }}
    {{- $_ := set $entry "scope" $trail.scope }}
    {{- $_ := set $entry "sites" $sites }}
    {{- $_ := set $entry "elements" $trail.elements }}
    {{- $_ := set $entry "is_fresh" (not $is_recorded) }}
    {{- $_ := set $entry "position" (len $state.draws) }}
    {{- $_ := set $entry "files" dict }}
    {{- $_ := set $state.draws $key $entry }}
  {{- end }}
  {{- $entry := get $state.draws $key }}
  {{- $_ := set $entry.files $state.file true }}
  {{- $_ := set . "entry" $entry }}
  {{- $_ := set . "value" $entry.value }}
{{- end }}

{{- define "becalm.now" }}
  {{- template "becalm.value" . }}
  {{- $time := toDate "2006-01-02T15:04:05.999999999Z07:00" .value }}
  {{- /* `dateModify` leaves the nanoseconds, so they show which times come from `now`. */}}
  {{- $_ := set .state.instants (toString $time.Nanosecond) true }}
  {{- $_ := set .state "result" $time }}
{{- end }}

{{- define "becalm.revision" }}
  {{- $value := first .given }}
  {{- if eq (printf "%T %v" $value $value) (printf "int %v" .state.revision) }}
    {{- $_ := set . "arguments" list }}
    {{- template "becalm.value" . }}
    {{- $value = atoi .value }}
  {{- end }}
  {{- $_ := set .state "result" $value }}
{{- end }}

{{- define "becalm.order" }}
  {{- $_ := set . "arguments" list }}
  {{- $keys := list }}
  {{- /* The brackets turn a missing value into an empty mapping, as a variable or a pipe does. */}}
  {{- range .given }}{{ $keys = concat $keys (keys (.)) }}{{ end }}
  {{- $keys = sortAlpha $keys }}
  {{- if gt (len $keys) 1 }}
    {{- template "becalm.value" . }}
    {{- if eq .value "reversed" }}{{ $keys = reverse $keys | toStrings }}{{ end }}
  {{- end }}
  {{- $_ := set .state "result" $keys }}
  {{- if eq .call "values" }}
    {{- $values := list }}
    {{- range $keys }}{{ $values = append $values (get (first $.given) .) }}{{ end }}
    {{- $_ := set .state "result" $values }}
  {{- end }}
{{- end }}

{{- define "becalm.date" }}
  {{- $position := ternary 1 0 (hasPrefix "date" .call) }}
  {{- $time := index .given $position }}
  {{- /* Given anything but a time or a whole number, Helm's date functions read the clock. */}}
  {{- if and (ne .call ".Format") (not (has (typeOf $time) (list "time.Time" "*time.Time" "int" "int32" "int64"))) }}
    {{- template "becalm.now" dict "state" .state "at" .at "site" .site "call" "now" "given" list "arguments" list }}
    {{- $time = .state.result }}
    {{- $_ := set . "given" (concat (slice .given 0 $position) (list $time) (slice .given (add1 $position))) }}
    {{- $_ := set . "arguments" .given }}
  {{- end }}
  {{- $is_from_now := false }}
  {{- if typeIs "time.Time" $time }}{{ $is_from_now = hasKey .state.instants (toString $time.Nanosecond) }}{{ end }}
  {{- if $is_from_now }}{{ template "becalm.value" . }}{{ else }}{{ template "becalm.call" . }}{{ end }}
  {{- $_ := set .state "result" .value }}
{{- end }}

{{- define "becalm.certificate" }}
  {{- if hasPrefix "genSignedCert" .call }}
    {{- $_ := set . "arguments" (concat (slice .given 0 4) (list (index .given 4).Cert) (slice .given 5)) }}
  {{- end }}
  {{- template "becalm.value" . }}
  {{- /* A key that was never deployed cannot be read back. Any key will do, as long as nothing uses it. */}}
  {{- if not .entry.private_key }}
    {{- $_ := set .entry "private_key" (genPrivateKey "ecdsa") }}
    {{- $_ := set .state.keyless .value true }}
  {{- end }}
  {{- $_ := set .state "result" (buildCustomCert (b64enc .value) (b64enc .entry.private_key)) }}
{{- end }}

{{- /* Makes the real call, and sets `value` to its result as text. */}}
{{- define "becalm.call" }}
  {{- $call := splitList " | " .call }}
  {{- $f := first $call }}
  {{- $a := .given }}
  {{- $value := "" }}
  {{- if hasPrefix "genSignedCert" $f }}
    {{- /* An authority without its key cannot sign. becalm sees this draw, and renews the authority. */}}
    {{- if hasKey .state.keyless (index $a 4).Cert }}{{ $f = "genSelfSignedCert" }}{{ end }}
  {{- end }}
  {{- if eq $f "randAlphaNum" }}{{ $value = randAlphaNum (index $a 0) }}
  {{- else if eq $f "randAlpha" }}{{ $value = randAlpha (index $a 0) }}
  {{- else if eq $f "randAscii" }}{{ $value = randAscii (index $a 0) }}
  {{- else if eq $f "randNumeric" }}{{ $value = randNumeric (index $a 0) }}
  {{- else if eq $f "randBytes" }}{{ $value = randBytes (index $a 0) }}
  {{- else if eq $f "randInt" }}{{ $value = randInt (index $a 0) (index $a 1) }}
  {{- else if eq $f "uuidv4" }}{{ $value = uuidv4 }}
  {{- else if eq $f "shuffle" }}{{ $value = shuffle (index $a 0) }}
  {{- else if eq $f "now" }}{{ $value = now.Format "2006-01-02T15:04:05.999999999Z07:00" }}
  {{- else if eq $f ".Release.Revision" }}{{ $value = index $a 0 }}
  {{- else if eq $f "keys" "values" }}{{ $value = "sorted" }}
  {{- else if eq $f "date" }}{{ $value = date (index $a 0) (index $a 1) }}
  {{- else if eq $f "dateInZone" "date_in_zone" }}{{ $value = dateInZone (index $a 0) (index $a 1) (index $a 2) }}
  {{- else if eq $f "htmlDate" }}{{ $value = htmlDate (index $a 0) }}
  {{- else if eq $f "htmlDateInZone" }}{{ $value = htmlDateInZone (index $a 0) (index $a 1) }}
  {{- else if eq $f ".Format" }}{{ $value = (index $a 0).Format (index $a 1) }}
  {{- else if eq $f "bcrypt" }}{{ $value = bcrypt (index $a 0) }}
  {{- else if eq $f "htpasswd" }}{{ $value = htpasswd (index $a 0) (index $a 1) }}
  {{- else if eq $f "encryptAES" }}{{ $value = encryptAES (index $a 0) (index $a 1) }}
  {{- else if eq $f "genPrivateKey" }}{{ $value = genPrivateKey (index $a 0) }}
  {{- else }}
    {{- if eq $f "genCA" }}{{ $value = genCA (index $a 0) (index $a 1) }}
    {{- else if eq $f "genCAWithKey" }}{{ $value = genCAWithKey (index $a 0) (index $a 1) (index $a 2) }}
    {{- else if eq $f "genSelfSignedCert" }}{{ $value = genSelfSignedCert (index $a 0) (index $a 1) (index $a 2) (index $a 3) }}
    {{- else if eq $f "genSelfSignedCertWithKey" }}{{ $value = genSelfSignedCertWithKey (index $a 0) (index $a 1) (index $a 2) (index $a 3) (index $a 4) }}
    {{- else if eq $f "genSignedCert" }}{{ $value = genSignedCert (index $a 0) (index $a 1) (index $a 2) (index $a 3) (index $a 4) }}
    {{- else }}{{ $value = genSignedCertWithKey (index $a 0) (index $a 1) (index $a 2) (index $a 3) (index $a 4) (index $a 5) }}
    {{- end }}
    {{- $_ := set . "private_key" $value.Key }}
    {{- $value = $value.Cert }}
  {{- end }}
  {{- if eq (last $call) "sha1sum" }}{{ $value = sha1sum $value }}
  {{- else if eq (last $call) "sha256sum" }}{{ $value = sha256sum $value }}
  {{- else if eq (last $call) "sha512sum" }}{{ $value = tpl "{{ sha512sum .value }}" (dict "value" $value "Template" $.state.context.Template) }}
  {{- end }}
  {{- $_ := set . "value" (toString $value) }}
{{- end }}
