tarn_module(frontend_http USES net service stream textio transfer LINKS httplib::httplib
            ALONE message_parser.cc web_files.cc)
