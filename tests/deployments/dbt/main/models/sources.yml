sources:
  - name: raw
    database: acme
    tables:
      - name: signups
        description: One row for each form that was sent in.
        columns:
          - name: member_id
          - name: email
            description: The address on the form.
            config:
              meta: {hidden: true}
          - name: voice
            description: Soprano, alto, tenor or bass.
      - name: register
        description: Who came to each rehearsal.
