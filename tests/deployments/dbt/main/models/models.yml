groups:
  - name: membership
    owner: {name: Membership team, email: membership@example.org}

models:
  - name: members
    description: One row for each member.
    config:
      tags: [dc_display_in_catalogue]
    columns:
      - name: member_id
        description: The member's number.
        constraints: [{type: primary_key}]
      - name: email
        data_tests: [unique]
  - name: contacts
    description: How to reach each member.
    config:
      tags: [dc_display_in_catalogue]
  - name: mailing_list
    description: Who gets the newsletter.
  - name: directory
    description: The members, as section leaders see them.
  - name: attendance
    description: One row for each member at each rehearsal.
    columns:
      - name: member_id
        data_tests:
          - relationships:
              arguments: {to: ref('members'), field: member_id}
