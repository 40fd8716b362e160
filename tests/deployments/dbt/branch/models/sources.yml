sources:
  - name: raw
    database: acme
    tables:
      - name: signups
        description: Draft wording from a branch.
        columns:
          - name: member_id
          - name: email
            description: A draft about the address.
            config:
              meta: {hidden: true}
          - name: voice
            description: Soprano, alto, tenor or bass.
      - name: register
        description: Who came to each rehearsal.
