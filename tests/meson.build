subdir('fixture')
subdir('unit')
