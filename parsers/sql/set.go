package sql

import (
	"regexp"
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

func (r *resolver) setStmt(s statement) {
	n := s.tree
	name, args := lowerASCII(n.Str("name")), n.Get("args")
	switch n.Str("kind") {
	case "VAR_SET_CURRENT":
	case "VAR_SET_MULTI":
		r.transactionModes(args)
	case "VAR_RESET_ALL":
		r.resetAll()
	case "VAR_RESET", "VAR_SET_DEFAULT":
		r.reset(name, s)
	default:
		value, constant := unknownValue, args.Item(0)
		if args.Len() == 1 && constant.Kind() == "A_Const" {
			value = constant.Text()
		}
		r.set(name, value, constant)
		if name == "search_path" {
			schemas := args.Texts()
			for i, schema := range schemas {
				schemas[i] = truncateName(schema)
			}
			r.setPath(onePath(schemas), n.Flag("is_local"))
		}
	}
}

func (r *resolver) setPath(path paths, local bool) {
	if local && !r.inBlock { // it lasts as long as an implicit transaction, if there is one
		path = path.or(r.scope.now)
	}
	r.usePath(path)
}

// usePath puts a search path in force.
func (r *resolver) usePath(path paths) {
	scope := r.change()
	scope.now, scope.ever = path.or(scope.latent), scope.ever.or(path)
}

// mayUsePath notes a search path that a query may put in force, now or
// whenever more of its rows are fetched.
func (r *resolver) mayUsePath(path paths) {
	scope := r.change()
	scope.now, scope.ever, scope.latent = scope.now.or(path), scope.ever.or(path), scope.latent.or(path)
}

// reset goes back to the value that the session started with, which was judged then.
func (r *resolver) reset(name string, s statement) {
	switch pin := r.scope.settings.pin(name); {
	case name == "search_path":
		r.setPath(r.resetPath(), s.tree.Flag("is_local"))
	case name == "role" || name == "session_authorization":
		r.mayBecome(r.scope.settings.LoginUser)
	case name == "transaction_read_only" && r.scope.settings.ReadOnly: // whose default is off
		r.refuse(errReadOnly())
	case pin != "" && r.scope.settings.ResetUnpins:
		set := " SET "
		if s.tree.Flag("is_local") {
			set = " SET LOCAL "
		}
		r.edits = append(r.edits, edit{s.start, s.stop, set + name + " = '" + pin + "'"})
	case pin != "":
		r.change()
	}
}

func (r *resolver) resetPath() paths {
	if r.scope.settings.ResetPath == "" {
		return paths{unknown: true}
	}
	return parsePath(r.scope.settings.ResetPath)
}

// mayBecome notes a role that current_user may be from now on; if empty, any.
func (r *resolver) mayBecome(user string) {
	scope := r.change()
	if user == "" || len(scope.users) >= maxCandidates {
		scope.anyUser = true
	} else if !slices.Contains(scope.users, user) {
		scope.users = append(slices.Clip(scope.users), user)
	}
}

func (r *resolver) resetAll() {
	r.usePath(r.resetPath())
	r.plan.Unpins = r.scope.settings.ResetUnpins
}

// set judges a new value. The constant is where the text has it.
func (r *resolver) set(name, value string, constant *syntax.Node) {
	switch ruling := judgeSetting(name, value, r.scope.settings); {
	case name == "":
		r.refuse(errUnknownSetting())
	case ruling.refusal != nil:
		r.refuse(ruling.refusal)
	case ruling.needsRule:
		r.emitWord(verbSet, name)
	case ruling.instead != "":
		lexer := syntax.Lexer{Text: r.text, At: min(constant.Offset(), len(r.text))}
		if token := lexer.Next(); token.Kind == syntax.Number || token.IsString() {
			r.edits = append(r.edits, edit{token.Start, token.Stop, " '" + ruling.instead + "'"})
		} else {
			limit, _ := r.scope.settings.Limits.of(name)
			r.refuse(errTimeout(name, limit))
		}
	}
	if name == "role" || name == "session_authorization" {
		if value == unknownValue || value == "none" {
			value = ""
		}
		r.mayBecome(truncateName(value))
	}
}

// setConfig deals with a call of set_config, which is nil if it is not in the text.
func (r *resolver) setConfig(call *syntax.Node) {
	name, constant := stringConstant(call.Get("args").Item(0), "text")
	value := call.Get("args").Item(1)
	if param := withoutCast(call.Get("args").Item(0), "text"); param.Kind() == "ParamRef" && !r.defining {
		// The text is at the server by the time that the name is known, so the value cannot be rewritten.
		if r.askedSession, value = true, nil; r.context.Unbound {
			return
		}
		name = r.boundName(atoi(param.Str("number")))
	} else if constant == nil {
		name = r.query.settings[call]
	}
	r.setFromQuery(name, value)
}

// plainSetting matches the names that stay the same whichever string type a parameter has.
var plainSetting = regexp.MustCompile(`^[A-Za-z0-9_.]{1,63}$`)

func (r *resolver) boundName(number int) string {
	if r.context.Param == nil {
		return ""
	}
	return plainSetting.FindString(r.context.Param(number))
}

func (r *resolver) setFromQuery(name string, expression *syntax.Node) {
	if r.defining {
		r.refuse(forbidden("a definition cannot change settings", "Change the setting with SET instead."))
	}
	value, constant := stringConstant(expression, "text")
	if constant == nil {
		value = unknownValue
	}
	name = lowerASCII(name)
	r.set(name, value, constant)
	if name == "search_path" && constant == nil {
		r.mayUsePath(paths{unknown: true})
	} else if name == "search_path" {
		r.mayUsePath(parsePath(value))
	}
}

// noteSettingName recognizes SELECT set_config(name, ...) FROM pg_settings WHERE name = '...'.
func (r *resolver) noteSettingName(call, selectStmt *syntax.Node, in *ctes) {
	from := selectStmt.Get("fromClause")
	table := from.Item(0)
	if _, isCTE := r.findCTE(in, table); isCTE || from.Len() != 1 || table.Kind() != "RangeVar" || table.Get("alias").Get("colnames") != nil {
		return
	}
	if isNameColumn(call.Get("args").Item(0)) && isSettingsView(r.find(catalog.Relations, relationName(table))) {
		if r.query.settings == nil {
			r.query.settings = map[*syntax.Node]string{}
		}
		r.query.settings[call] = r.settingPickedBy(selectStmt.Get("whereClause"))
	}
}

// updateSettings deals with UPDATE pg_settings SET setting = ... WHERE name = '...',
// and reports whether that is what the statement is.
func (r *resolver) updateSettings(n *syntax.Node, refs []ref) bool {
	targets := n.Get("targetList")
	if !isSettingsView(refs) || n.Get("fromClause") != nil || targets.Len() != 1 || targets.Item(0).Str("name") != "setting" {
		return false
	}
	name := r.settingPickedBy(n.Get("whereClause"))
	r.setFromQuery(name, targets.Item(0).Get("val"))
	r.emitWord(verbSet, lowerASCII(name)) // whichever it is, since the server counts this as a write
	return true
}

func isSettingsView(refs []ref) bool {
	return len(refs) > 0 && !slices.ContainsFunc(refs, func(r ref) bool { return !r.id.Builtin() || r.name.Name != "pg_settings" })
}

func isNameColumn(n *syntax.Node) bool {
	return n.Kind() == "ColumnRef" && nameOf(n.Get("fields")) == catalog.Name{Name: "name"}
}

// settingPickedBy returns the x of the condition name = 'x', or "".
func (r *resolver) settingPickedBy(condition *syntax.Node) string {
	if condition.Str("kind") != "AEXPR_OP" || nameOf(condition.Get("name")) != (catalog.Name{Name: "="}) ||
		!isNameColumn(condition.Get("lexpr")) || !r.systemFirst() {
		return ""
	}
	name, _ := stringConstant(condition.Get("rexpr"), "text")
	return name
}

func (r *resolver) transactionStmt(n *syntax.Node) {
	switch n.Str("kind") {
	case "TRANS_STMT_BEGIN", "TRANS_STMT_START":
		r.transactionModes(n.Get("options"))
		r.inBlock = true
	case "TRANS_STMT_COMMIT", "TRANS_STMT_ROLLBACK":
		r.inBlock = false
	case "TRANS_STMT_SAVEPOINT", "TRANS_STMT_RELEASE", "TRANS_STMT_ROLLBACK_TO":
	default:
		r.emitWord(verbAdmin, "prepared_transaction")
		r.inBlock = false
		r.doubt()
	}
	if mayRollBack(n) && !r.scope.settled {
		r.scope = r.change().AfterError()
	}
}

// mayRollBack includes COMMIT, which ends SET LOCAL and rolls a failed transaction back.
func mayRollBack(transactionStmt *syntax.Node) bool {
	switch transactionStmt.Str("kind") {
	case "TRANS_STMT_BEGIN", "TRANS_STMT_START", "TRANS_STMT_SAVEPOINT", "TRANS_STMT_RELEASE":
		return false
	}
	return true
}

// transactionModes turns READ WRITE into READ ONLY where the session must stay so.
func (r *resolver) transactionModes(options *syntax.Node) {
	for option := range options.Each {
		if !r.scope.settings.ReadOnly || option.Str("defname") != "transaction_read_only" || option.Str("arg") == "1" {
			continue
		}
		lexer := syntax.Lexer{Text: r.text, At: min(option.Offset(), len(r.text))}
		if read, write := lexer.Next(), lexer.Next(); lexer.Is(read, "read") && lexer.Is(write, "write") {
			r.edits = append(r.edits, edit{write.Start, write.Stop, "ONLY "}) // as long, so that error positions hold
		} else {
			r.refuse(errReadOnly())
		}
	}
}
