# Each folder adds its programs: name, and the layer that it tests.
unit_tests = []
subdir('base')
subdir('policy')
subdir('source')
subdir('store')
subdir('copies')
subdir('metadata')
subdir('session')
subdir('tables')
subdir('control')
subdir('usage')

check = dependency('check')
foreach unit : unit_tests
  test(unit['name'],
       executable('test-' + unit['name'], unit['sources'], 'main.c',
                  dependencies: [unit['layer'], check]),
       timeout: 300)
endforeach
