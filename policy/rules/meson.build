policy_sources += files('action.c', 'decide.c', 'expression.c', 'file.c', 'glob.c', 'match.c',
                        'print.c', 'rule.c', 'scanner.c', 'set.c')
