policy_sources += files('ledger.c', 'replica.c', 'rows.c')
