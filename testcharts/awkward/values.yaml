length: 0
one: {only: 7}
log: {Format: json}
Revision: mine
text: 'a{{ include "awkward.random" . }}b {{- tpl .Values.inner . -}} {'
inner: "{{ randAlphaNum (int .Values.length) }}c"
