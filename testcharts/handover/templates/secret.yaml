{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: {{ $password | quote }}
  url: postgres://shop:{{ $password }}@db/shop
  token: {{ randAlphaNum 32 | sha256sum | quote }}
  salted: {{ print (randAlphaNum 32) "salt" | sha1sum | quote }}
  htpasswd: {{ htpasswd "admin" $password | quote }}
