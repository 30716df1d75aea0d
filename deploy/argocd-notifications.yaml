# A trigger and a template for Argo CD's notifications. docs/showing.md says how to add them.
data:
  trigger.on-manual-edit: |
    - description: The Application has drift that a person made
      when: any(app.status?.conditions ?? [], {.type == 'ManualEditWarning'})
      oncePer: join(map(filter(app.status?.conditions ?? [], {.type == 'ManualEditWarning'}), {.lastTransitionTime}))
      send: [app-manual-edit]
  template.app-manual-edit: |
    email:
      subject: Application {{.app.metadata.name}} was edited by hand
    # In chat, an angle bracket would let a person's reason become a mention or a link.
    message: >-
      Application {{.app.metadata.name}}:
      {{range .app.status.conditions}}{{if eq .type "ManualEditWarning"}}{{.message | replace "<" "‹"}}{{end}}{{end}}
