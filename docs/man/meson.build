scdoc = find_program('scdoc', required: false, native: true)
if scdoc.found()
  foreach page : ['emberfs.1', 'emberfs.conf.5', 'emberfsd.8']
    custom_target(page, input: page + '.scd', output: page, capture: true,
                  command: ['sh', '-c', 'exec "$0" < "$1"', scdoc, '@INPUT@'],
                  install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
  endforeach
endif
